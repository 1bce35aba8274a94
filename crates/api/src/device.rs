//! The use cases of a device's login that need the caller's address.

use twokey_core::{DeviceCode, DeviceLogin, DeviceLoginStarted, NewDeviceLogin};
use twokey_engine::{Caller, Engine, Error};

use super::context::{ClientAddress, extension};

pub async fn start(
    engine: &Engine,
    _: Caller,
    input: NewDeviceLogin,
) -> Result<DeviceLoginStarted, Error> {
    let ClientAddress(address) = extension()?;
    engine.start_device_login(input, address).await
}

pub async fn get(engine: &Engine, caller: Caller, input: DeviceCode) -> Result<DeviceLogin, Error> {
    let ClientAddress(address) = extension()?;
    engine.get_device_login(caller, input, address).await
}
