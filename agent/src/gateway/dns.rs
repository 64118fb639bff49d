//! Answers questions about the cell's names, and passes the others on.

use std::{
    fs, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    rc::Rc,
    sync::Arc,
};

use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE, rdata::RData};
use tokio::{
    io::copy_bidirectional,
    net::{TcpStream, UdpSocket},
    sync::Semaphore,
    task::spawn_local,
    time::timeout,
};

use super::{Gateway, addresses::Addresses};
use crate::limits;

/// Kubernetes' usual domain, which many images and manifests spell out.
pub(crate) const DOMAIN: &str = "cluster.local";

/// The first name server of this container.
pub(super) fn upstream() -> IpAddr {
    let settings = fs::read_to_string("/etc/resolv.conf").unwrap_or_default();
    let mut servers = settings.lines().filter_map(|line| line.strip_prefix("nameserver"));
    // Nothing answers there, and above all not this server.
    servers.find_map(|server| server.trim().parse().ok()).unwrap_or(Ipv6Addr::LOCALHOST.into())
}

pub(super) async fn serve(socket: UdpSocket, gateway: Rc<Gateway>) {
    let (socket, mut buffer) = (Rc::new(socket), [0; limits::DNS_BYTES]);
    let waiting = Arc::new(Semaphore::new(limits::UPSTREAM_QUESTIONS));
    loop {
        let Ok((length, asker)) = socket.recv_from(&mut buffer).await else { continue };
        gateway.refresh();
        let own = answer(&buffer[..length], &mut gateway.addresses.borrow_mut());
        if let Some(answer) = own {
            socket.send_to(&answer, asker).await.ok();
        } else if let Ok(place) = waiting.clone().try_acquire_owned() {
            let (socket, asking) =
                (socket.clone(), ask(buffer[..length].to_vec(), gateway.upstream));
            spawn_local(timeout(limits::UPSTREAM_PATIENCE, async move {
                let _place = place;
                socket.send_to(&asking.await?, asker).await
            }));
        }
    }
}

async fn ask(question: Vec<u8>, server: SocketAddr) -> io::Result<Vec<u8>> {
    let any: IpAddr =
        if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let (socket, mut answer) =
        (UdpSocket::bind((any, 0)).await?, Vec::with_capacity(limits::DNS_BYTES));
    socket.connect(server).await?;
    socket.send(&question).await?;
    socket.recv_buf(&mut answer).await?;
    Ok(answer)
}

/// A client turns to TCP for an answer that is too long for UDP, which none of ours is.
pub(super) async fn relay(mut asker: TcpStream, server: SocketAddr) {
    let relaying =
        async { copy_bidirectional(&mut asker, &mut TcpStream::connect(server).await?).await };
    timeout(limits::UPSTREAM_PATIENCE, relaying).await.ok();
}

/// Nothing, if the question is not about the cell's domain.
fn answer(message: &[u8], addresses: &mut Addresses) -> Option<Vec<u8>> {
    let asked = Packet::parse(message).ok()?;
    let [question] = &asked.questions[..] else { return None };
    let full = question.qname.to_string().to_ascii_lowercase();
    let within = full.strip_suffix(DOMAIN)?.strip_suffix('.')?;

    let mut reply = Packet::new_reply(asked.id());
    reply.set_flags(PacketFlag::AUTHORITATIVE_ANSWER | PacketFlag::RECURSION_AVAILABLE);
    if asked.has_flags(PacketFlag::RECURSION_DESIRED) {
        reply.set_flags(PacketFlag::RECURSION_DESIRED);
    }
    reply.questions.push(question.clone());
    match within.strip_suffix(".svc").filter(|name| addresses.knows(name)) {
        None => *reply.rcode_mut() = RCODE::NameError,
        Some(name) if matches!(question.qtype, QTYPE::TYPE(TYPE::A) | QTYPE::ANY) => {
            match addresses.of(name) {
                Some(address) => {
                    let (name, data) = (question.qname.clone(), RData::A(address.into()));
                    reply.answers.push(ResourceRecord::new(
                        name,
                        CLASS::IN,
                        limits::NAME_LIFE_S,
                        data,
                    ));
                }
                None => *reply.rcode_mut() = RCODE::ServerFailure,
            }
        }
        Some(_) => {}
    }
    reply.build_bytes_vec_compressed().ok()
}

#[test]
fn it_answers_for_its_own_domain_and_no_other() {
    let mut addresses = Addresses::new(super::Subnet::parse("10.0.0.0/24").unwrap());
    addresses.keep_to(["redis.default".to_owned()].into());
    let mut ask = |name, kind: TYPE| {
        let (mut query, name) = (Packet::new_query(7), simple_dns::Name::new(name).unwrap());
        query.questions.push(simple_dns::Question::new(name, kind.into(), CLASS::IN.into(), false));
        let reply = answer(&query.build_bytes_vec().unwrap(), &mut addresses)?;
        Packet::parse(&reply).map(|reply| (reply.id(), reply.rcode(), reply.answers.len())).ok()
    };
    assert_eq!(ask("Redis.default.svc.cluster.local", TYPE::A), Some((7, RCODE::NoError, 1)));
    assert_eq!(ask("redis.default.svc.cluster.local", TYPE::AAAA), Some((7, RCODE::NoError, 0)));
    assert_eq!(ask("redis.other.svc.cluster.local", TYPE::A), Some((7, RCODE::NameError, 0)));
    assert_eq!(ask("redis.default.cluster.local", TYPE::A), Some((7, RCODE::NameError, 0)));
    assert_eq!([ask("redis.default", TYPE::A), ask("mycluster.local", TYPE::A)], [None; 2]);
}
