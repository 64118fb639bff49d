//! A range of IPv4 addresses.

use std::{fmt, io, net::Ipv4Addr};

use nix::libc;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketType};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Subnet {
    first: u32,
    prefix: u8,
}

impl Subnet {
    /// From the form `172.18.0.0/16`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (first, prefix) = text.split_once('/')?;
        let prefix = prefix.parse().ok().filter(|prefix| (1..=29).contains(prefix))?;
        Some(Self { first: first.parse::<Ipv4Addr>().ok()?.into(), prefix })
    }

    fn size(self) -> u32 {
        1 << (32 - self.prefix)
    }

    pub(crate) fn halves(self) -> (Self, Self) {
        let lower = Self { prefix: self.prefix + 1, ..self };
        (lower, Self { first: self.first + lower.size(), ..lower })
    }

    pub(crate) fn address(self, offset: u32) -> Ipv4Addr {
        (self.first + offset).into()
    }

    /// All but its first and last address, from any one on.
    pub(super) fn hosts_from(self, start: u32) -> impl Iterator<Item = Ipv4Addr> {
        let hosts = self.size() - 2;
        (0..hosts).map(move |step| self.address(1 + (start % hosts + step) % hosts))
    }

    /// Makes all its addresses this network namespace's own, on every device. It is
    /// `ip address add SUBNET dev lo`, as the one netlink message that that sends.
    pub(super) fn claim(self) -> io::Result<()> {
        const MESSAGE_BYTES: u32 = 32;
        const LOOPBACK_INDEX: u32 = 1;
        let flags = (libc::NLM_F_REQUEST | libc::NLM_F_ACK | libc::NLM_F_CREATE) as u16;
        let message = [
            &MESSAGE_BYTES.to_ne_bytes()[..],
            &libc::RTM_NEWADDR.to_ne_bytes(),
            &flags.to_ne_bytes(),
            &[0; 8],
            &[libc::AF_INET as u8, self.prefix, 0, libc::RT_SCOPE_UNIVERSE],
            &LOOPBACK_INDEX.to_ne_bytes(),
            &8u16.to_ne_bytes(),
            &libc::IFA_LOCAL.to_ne_bytes(),
            &self.address(1).octets(),
        ];
        let socket = net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
        net::send(&socket, &message.concat(), SendFlags::empty())?;
        let mut answer = [0; 20];
        net::recv(&socket, &mut answer, RecvFlags::empty())?;
        let [.., a, b, c, d] = answer;
        match i32::from_ne_bytes([a, b, c, d]) {
            0 => Ok(()),
            code => Err(io::Error::from_raw_os_error(-code)),
        }
    }
}

impl fmt::Display for Subnet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.address(0), self.prefix)
    }
}
