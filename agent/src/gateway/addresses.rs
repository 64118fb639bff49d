//! Gives each name an address.

use std::{
    collections::{BTreeSet, HashMap},
    net::Ipv4Addr,
};

use super::Subnet;

pub(super) struct Addresses {
    subnet: Subnet,
    names: BTreeSet<String>,
    /// A name gets one when it is first asked for, so a small subnet serves a cell with many names.
    by_name: HashMap<String, Ipv4Addr>,
    by_address: HashMap<Ipv4Addr, String>,
}

impl Addresses {
    pub(super) fn new(subnet: Subnet) -> Self {
        let (names, by_name, by_address) = Default::default();
        Self { subnet, names, by_name, by_address }
    }

    /// These are now the names. The others give up their addresses.
    pub(super) fn keep_to(&mut self, names: BTreeSet<String>) {
        self.by_name.retain(|name, _| names.contains(name));
        self.by_address.retain(|_, name| names.contains(name));
        self.names = names;
    }

    pub(super) fn knows(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// A hash comes first, so that a name most likely keeps its address when the gateway is replaced.
    pub(super) fn of(&mut self, name: &str) -> Option<Ipv4Addr> {
        if !self.by_name.contains_key(name) {
            let mut hosts = self.subnet.hosts_from(crc32fast::hash(name.as_bytes()));
            let free = hosts.find(|address| !self.by_address.contains_key(address))?;
            self.by_name.insert(name.into(), free);
            self.by_address.insert(free, name.into());
        }
        self.by_name.get(name).copied()
    }

    /// A caller may remember an address from a gateway before this one.
    pub(super) fn name_at(&self, address: Ipv4Addr) -> Option<String> {
        let hashes_there = |name: &&String| {
            self.subnet.hosts_from(crc32fast::hash(name.as_bytes())).next() == Some(address)
        };
        self.by_address.get(&address).cloned().or_else(|| {
            let mut candidates = self.names.iter().filter(hashes_there);
            candidates.next().filter(|_| candidates.next().is_none()).cloned()
        })
    }
}

#[test]
fn names_get_addresses_of_their_own_until_none_is_left() {
    let mut addresses = Addresses::new(Subnet::parse("10.0.0.8/29").unwrap());
    let names: Vec<_> = (0..7).map(|number| format!("{number}.default")).collect();
    addresses.keep_to(names.iter().cloned().collect());
    let given: BTreeSet<_> = names.iter().filter_map(|name| addresses.of(name)).collect();
    assert_eq!(given, (9..15).map(|last| Ipv4Addr::new(10, 0, 0, last)).collect());

    let (freed, kept) = (addresses.of(&names[0]), addresses.of(&names[1]));
    addresses.keep_to(names[1..].iter().cloned().collect());
    assert_eq!([addresses.of(&names[6]), addresses.of(&names[1])], [freed, kept]);
    assert_eq!(addresses.name_at(freed.unwrap()).as_ref(), Some(&names[6]));
}
