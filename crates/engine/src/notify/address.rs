//! Where no notification may go. Private networks are fine: that is where receivers live.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::Failure;

/// Amazon's metadata service, which over IPv6 is not link-local.
const METADATA: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);

pub fn is_refused(address: IpAddr) -> bool {
    let refuses = |address: Ipv4Addr| {
        address.is_link_local()
            || address.is_unspecified()
            || address.is_multicast()
            || address.is_broadcast()
    };
    match address {
        IpAddr::V4(address) => refuses(address),
        IpAddr::V6(address) => {
            address.is_unicast_link_local()
                || address.is_multicast()
                || address == METADATA
                || inner_address(address).is_some_and(refuses)
        }
    }
}

/// Whether it can be that of a service on the internet.
pub fn is_public(address: IpAddr) -> bool {
    let is_public = |address: Ipv4Addr| {
        let is_shared = matches!(address.octets(), [100, 64..128, ..]);
        !(address.is_private()
            || address.is_loopback()
            || is_shared
            || matches!(address.octets(), [0, ..]))
    };
    !is_refused(address)
        && match address {
            IpAddr::V4(address) => is_public(address),
            IpAddr::V6(address) => {
                !address.is_unique_local() && inner_address(address).is_none_or(is_public)
            }
        }
}

fn inner_address(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        // NAT64.
        [0x64, 0xff9b, ..] => Some(Ipv4Addr::from_bits(address.to_bits() as u32)),
        _ => address.to_ipv4(),
    }
}

/// The caller connects to these very addresses, so a name cannot change its answer in between.
pub async fn resolve(host: &str, port: u16) -> Result<Vec<SocketAddr>, Failure> {
    let found = tokio::net::lookup_host((host.trim_matches(['[', ']']), port)).await;
    let found: Vec<_> =
        found.map_err(|_| "The destination's host name could not be looked up.")?.collect();
    if found.iter().any(|address| is_refused(address.ip())) {
        return Err("The destination's host has a link-local or other refused address.".into());
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::is_refused;

    #[test]
    fn link_local_addresses_are_refused_in_each_form() {
        for address in [
            "169.254.0.1",
            "169.254.255.254",
            "fe80::1",
            "febf::1",
            "::ffff:169.254.1.1",
            "::169.254.1.1",
            "64:ff9b::a9fe:101",
            "fd00:ec2::254",
            "0.0.0.0",
            "::",
            "224.0.0.1",
        ] {
            assert!(is_refused(address.parse().unwrap()), "{address}");
        }
        for address in [
            "127.0.0.1",
            "::1",
            "10.1.2.3",
            "169.253.1.1",
            "192.0.2.1",
            "2001:db8::1",
            "fd12::1",
            "::ffff:10.0.0.1",
        ] {
            assert!(!is_refused(address.parse().unwrap()), "{address}");
        }
    }
}
