//! IP addresses and prefixes.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use bigdecimal::ToPrimitive;
use groundplan_core::{Type, Value};
use ipnet::IpNet;

use super::arguments::text;
use super::error::{failed, invalid};
use super::{Arguments, Definition, Outcome, define};

pub const FUNCTIONS: &[Definition] = &[
    define(
        "cidrcontains(prefix string, inner string) bool",
        "Whether an address or a prefix lies within the prefix.",
        contains,
    ),
    define(
        "cidrhost(prefix string, host number) string",
        "The address with that number in the prefix. A negative one counts from the end.",
        host,
    ),
    define(
        "cidrnetmask(prefix string) string",
        "The netmask of an IPv4 prefix.",
        |call| match prefix(call, 0)? {
            IpNet::V4(network) => text(&network.netmask().to_string()),
            IpNet::V6(_) => Err(invalid(0, "IPv6 has no netmasks")),
        },
    ),
    define(
        "cidrsubnet(prefix string, bits number, subnet number) string",
        "The subnet with that number, among those that are `bits` longer.",
        subnet,
    ),
    define(
        "cidrsubnets(prefix string, bits... number) list(string)",
        "Consecutive subnets, each that many bits longer than the prefix.",
        subnets,
    ),
];

/// As in Terraform, zeros before an IPv4 number do not make it octal.
fn address(text: &str) -> Option<IpAddr> {
    let octet = |digits: &str| {
        digits
            .parse::<u8>()
            .ok()
            .filter(|_| !digits.starts_with('+'))
    };
    let octets = text.split('.').map(octet).collect::<Option<Vec<_>>>();
    if let Some(octets) = octets
        && let Ok(octets) = <[u8; 4]>::try_from(octets)
    {
        return Some(octets.into());
    }
    // An IPv4 address that is written within IPv6 counts as IPv4 in Terraform.
    text.parse().ok().map(|found: IpAddr| found.to_canonical())
}

fn network(text: &str) -> Option<IpNet> {
    /// The bits that come before an IPv4 address that is written within IPv6.
    const MAPPING_BITS: u8 = 96;
    let (start, length) = text.split_once('/')?;
    let length: u8 = length.parse().ok()?;
    match address(start)? {
        IpAddr::V4(inner) if start.contains(':') => match length.checked_sub(MAPPING_BITS) {
            Some(length) => IpNet::new(inner.into(), length).ok(),
            None => IpNet::new(inner.to_ipv6_mapped().into(), length).ok(),
        },
        start => IpNet::new(start, length).ok(),
    }
}

fn prefix(call: &Arguments, index: usize) -> Outcome<IpNet> {
    let parsed = network(call.text(index));
    parsed.map(|network| network.trunc()).ok_or_else(|| {
        let quoted = call.quote(call.text(index));
        invalid(
            index,
            format!("{quoted} is not a prefix such as \"10.0.0.0/16\""),
        )
    })
}

/// The address `offset` after the start of `network`, if it is inside.
fn at_offset(network: IpNet, offset: u128) -> Option<IpAddr> {
    let found = match network.network() {
        IpAddr::V4(start) => {
            Ipv4Addr::from(start.to_bits().checked_add(offset.try_into().ok()?)?).into()
        }
        IpAddr::V6(start) => Ipv6Addr::from(start.to_bits().checked_add(offset)?).into(),
    };
    Some(found).filter(|found: &IpAddr| network.contains(found))
}

/// The offset of the last address of a prefix of `length` bits, in the family of `network`.
fn last_offset(network: IpNet, length: u8) -> u128 {
    u128::MAX
        .checked_shr(u32::from(128 - network.max_prefix_len() + length))
        .unwrap_or(0)
}

/// The length of the prefix of `network` with the bits of an argument added.
fn extended(call: &Arguments, network: IpNet, index: usize) -> Outcome<u8> {
    let length = call
        .count(index)?
        .saturating_add(network.prefix_len().into());
    u8::try_from(length)
        .ok()
        .filter(|length| *length <= network.max_prefix_len())
        .ok_or_else(|| invalid(index, "the address has too few bits left"))
}

fn contains(call: &mut Arguments) -> Outcome {
    let outer = prefix(call, 0)?;
    let inner =
        address(call.text(1)).map_or_else(|| prefix(call, 1), |single| Ok(single.into()))?;
    if outer.max_prefix_len() != inner.max_prefix_len() {
        return Err(failed("IPv4 and IPv6 cannot be compared"));
    }
    Ok(outer.contains(&inner).into())
}

fn host(call: &mut Arguments) -> Outcome {
    let network = prefix(call, 0)?;
    let number = call.number(1).to_decimal();
    let from_end = || {
        last_offset(network, network.prefix_len())
            .checked_sub(number.abs().to_u128()?.checked_sub(1)?)
    };
    let offset = number
        .is_integer()
        .then(|| number.to_u128().or_else(from_end))
        .flatten();
    let found = offset.and_then(|offset| at_offset(network, offset));
    let address = found.ok_or_else(|| invalid(1, "the prefix has no host with this number"))?;
    text(&address.to_string())
}

fn subnet(call: &mut Arguments) -> Outcome {
    let network = prefix(call, 0)?;
    let length = extended(call, network, 1)?;
    let number = call.number(2).to_decimal();
    let size = last_offset(network, length).saturating_add(1);
    let offset = number
        .to_u128()
        .filter(|_| number.is_integer())
        .and_then(|number| number.checked_mul(size));
    let start = offset.and_then(|offset| at_offset(network, offset));
    let start = start.ok_or_else(|| invalid(2, "so few bits give no subnet with this number"))?;
    text(&format!("{start}/{length}"))
}

fn subnets(call: &mut Arguments) -> Outcome {
    let network = prefix(call, 0)?;
    let mut free = Some(0_u128);
    let mut subnets = Vec::new();
    for index in 1..call.values.len() {
        if !(1..=32).contains(&call.integer(index)?) {
            return Err(invalid(index, "it must be between 1 and 32"));
        }
        let length = extended(call, network, index)?;
        let size = last_offset(network, length) + 1;
        let offset = free.and_then(|free| free.checked_next_multiple_of(size));
        let start = offset.and_then(|offset| at_offset(network, offset));
        let start =
            start.ok_or_else(|| invalid(index, "the prefix has no room left for this subnet"))?;
        subnets.push(Value::from(format!("{start}/{length}")));
        free = offset.and_then(|offset| offset.checked_add(size));
    }
    Ok(Value::list(Type::String, subnets))
}
