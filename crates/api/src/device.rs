//! The use cases of a device's login that need the caller's address.

use twokey_core::{DeviceCode, DeviceLogin, DeviceLoginStarted, NewDeviceLogin};
use twokey_engine::{Caller, Error};

use super::Context;

pub async fn start(
    context: &Context,
    _: Caller,
    input: NewDeviceLogin,
) -> Result<DeviceLoginStarted, Error> {
    context.start_device_login(input, context.address).await
}

pub async fn get(
    context: &Context,
    caller: Caller,
    input: DeviceCode,
) -> Result<DeviceLogin, Error> {
    context.get_device_login(caller, input, context.address).await
}
