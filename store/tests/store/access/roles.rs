//! Every call against every kind of caller.

use std::collections::BTreeSet;

use omega_proto::{DESCRIPTOR, v1::*};
use prost::Message;
use prost_types::FileDescriptorSet;
use tonic::{Request, client::Grpc, transport::Channel};
use tonic_prost::ProstCodec;

use crate::harness::*;

/// `y` is let in, `-` is forbidden, and `?` is unauthenticated.
const TABLE: &str = "
    call                                   admin viewer submitter scheduler node none revoked
    omega.v1.Jobs/Apply                      y     -        y         -      -    ?      ?
    omega.v1.Jobs/CancelJob                  y     -        y         -      -    ?      ?
    omega.v1.Jobs/DeleteJob                  y     -        y         -      -    ?      ?
    omega.v1.Jobs/HoldJob                    y     -        y         -      -    ?      ?
    omega.v1.Jobs/GetJob                     y     y        y         y      -    ?      ?
    omega.v1.Jobs/ListJobs                   y     y        y         y      -    ?      ?
    omega.v1.Jobs/ListTasks                  y     y        y         y      -    ?      ?
    omega.v1.Jobs/WatchJobs                  y     y        y         y      -    ?      ?
    omega.v1.Jobs/WaitJob                    y     y        y         y      -    ?      ?
    omega.v1.Jobs/ReadLogs                   y     y        y         -      -    ?      ?
    omega.v1.Jobs/ExplainJob                 y     y        y         y      -    ?      ?
    omega.v1.Services/ScaleJob               y     -        y         -      -    ?      ?
    omega.v1.Services/RestartJob             y     -        y         -      -    ?      ?
    omega.v1.Services/RollbackJob            y     -        y         -      -    ?      ?
    omega.v1.Services/ListVersions           y     y        y         y      -    ?      ?
    omega.v1.Services/ListEndpoints          y     y        y         y      -    ?      ?
    omega.v1.Services/WatchEndpoints         y     y        y         y      -    ?      ?
    omega.v1.Services/ListAliases            y     y        y         y      -    ?      ?
    omega.v1.Services/DeleteAlias            y     -        y         -      -    ?      ?
    omega.v1.Configs/GetConfig               y     y        y         -      -    ?      ?
    omega.v1.Configs/ListConfigs             y     y        y         -      -    ?      ?
    omega.v1.Configs/DeleteConfig            y     -        y         -      -    ?      ?
    omega.v1.Cells/Watch                     y     y        -         y      -    ?      ?
    omega.v1.Cells/GetStatus                 y     y        y         y      -    ?      ?
    omega.v1.Cells/ListNodes                 y     y        y         y      -    ?      ?
    omega.v1.Cells/ReadUsage                 y     y        y         -      -    ?      ?
    omega.v1.Cells/ListSchedulers            y     y        y         y      -    ?      ?
    omega.v1.Cells/ListMembers               y     y        y         y      -    ?      ?
    omega.v1.Cells/ListQuotas                y     y        y         y      -    ?      ?
    omega.v1.Cells/ListEvents                y     y        y         -      -    ?      ?
    omega.v1.Cells/GetConflicts              y     y        y         y      -    ?      ?
    omega.v1.Scheduling/RegisterScheduler    y     -        -         y      -    ?      ?
    omega.v1.Scheduling/Heartbeat            y     -        -         y      -    ?      ?
    omega.v1.Scheduling/Commit               y     -        -         y      -    ?      ?
    omega.v1.Scheduling/CommitStream         y     -        -         y      -    ?      ?
    omega.v1.Scheduling/Resign               y     -        -         y      -    ?      ?
    omega.v1.Agents/RegisterNode             y     -        -         -      y    ?      ?
    omega.v1.Agents/Attach                   y     -        -         -      y    ?      ?
    omega.v1.Agents/Report                   y     -        -         -      y    ?      ?
    omega.v1.Admin/CreateToken               y     -        -         -      -    ?      ?
    omega.v1.Admin/ListTokens                y     -        -         -      -    ?      ?
    omega.v1.Admin/RevokeToken               y     -        -         -      -    ?      ?
    omega.v1.Admin/AddMember                 y     -        -         -      -    ?      ?
    omega.v1.Admin/RemoveMember              y     -        -         -      -    ?      ?
    omega.v1.Admin/TransferLeader            y     -        -         -      -    ?      ?
    omega.v1.Admin/Backup                    y     -        -         -      -    ?      ?
    omega.v1.Admin/CompareAgents             y     -        -         -      -    ?      ?
    omega.v1.Admin/Resume                    y     -        -         -      -    ?      ?
    omega.v1.Admin/CordonNode                y     -        -         -      -    ?      ?
    omega.v1.Admin/DeleteNode                y     -        -         -      -    ?      ?
    omega.v1.Admin/DeleteQuota               y     -        -         -      -    ?      ?
    omega.internal.Peer/Deliver              ?     ?        ?         ?      ?    ?      ?
    omega.internal.Peer/InstallSnapshot      ?     ?        ?         ?      ?    ?      ?
    omega.internal.Peer/ReadIndex            ?     ?        ?         ?      ?    ?      ?
    omega.internal.Peer/Audit                ?     ?        ?         ?      ?    ?      ?
    omega.internal.Peer/MintToken            ?     ?        ?         ?      ?    ?      ?
    grpc.health.v1.Health/Check              y     y        y         y      y    y      y
    grpc.reflection.v1.ServerReflection/ServerReflectionInfo y y y y      y    ?      ?
";

fn rows() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    let lines = TABLE.trim().lines().skip(1).map(str::split_whitespace);
    lines.map(|mut words| (words.next().unwrap(), words.collect()))
}

#[test]
fn every_call_has_a_row() {
    let mut calls = BTreeSet::new();
    for file in FileDescriptorSet::decode(DESCRIPTOR).unwrap().file {
        for service in &file.service {
            let path = |method| format!("{}.{}/{method}", file.package(), service.name());
            calls.extend(service.method.iter().map(|method| path(method.name())));
        }
    }
    // The descriptor is that of the public API alone.
    let peer = include_str!("../../../../proto/omega/internal/peer.proto").lines();
    let methods = peer.filter_map(|line| line.trim().strip_prefix("rpc ")?.split('(').next());
    calls.extend(methods.map(|method| format!("omega.internal.Peer/{method}")));

    let listed = rows().map(|(call, _)| call.to_owned()).filter(|call| call.starts_with("omega."));
    assert_eq!(listed.collect::<BTreeSet<_>>(), calls);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_leader_and_a_follower_let_in_exactly_those_that_the_table_does() {
    let cell = LiveCell::start(3).await;
    let secrets = [
        Some(cell.grant("root", Role::Admin, &[]).await),
        Some(cell.grant("viewer", Role::Viewer, &[]).await),
        Some(cell.grant("submitter", Role::Submitter, &["default"]).await),
        Some(cell.grant("scheduler", Role::Scheduler, &["batch"]).await),
        Some(cell.grant("node", Role::Node, &[]).await),
        None,
        Some(cell.grant("revoked", Role::Admin, &[]).await),
    ];
    cell.admin().revoke_token(revoke("revoked")).await.unwrap();

    for member in [cell.leader().await, cell.followers().await[0]] {
        let channel = channel(&cell, member);
        for (call, expected) in rows() {
            let mut verdicts = Vec::new();
            for secret in &secrets {
                let ask = async || verdict(channel.clone(), call, secret.as_deref()).await;
                verdicts.push(eventually(call, ask).await);
            }
            assert_eq!(verdicts, expected, "{call} at member {member}");
        }
    }
}

/// Makes a call that changes nothing. On the wire, one request looks the same for every kind of call.
async fn verdict(channel: Channel, call: &str, secret: Option<&str>) -> Option<&'static str> {
    // This is empty, and so a request of any type, unless a name must be within the token's scope.
    let scheduler = if call.ends_with("/RegisterScheduler") { "batch" } else { "" };
    let message = RegisterSchedulerRequest { scheduler: scheduler.into(), ..Default::default() };
    let request = match secret {
        Some(secret) => signed(secret, message),
        None => Request::new(message),
    };
    let (mut grpc, path) = (Grpc::new(channel), format!("/{call}").parse().unwrap());
    grpc.ready().await.unwrap();
    let answer = grpc.server_streaming(request, path, ProstCodec::<_, ()>::default()).await;
    match answer.map_err(|status| Error::from(status).reason()) {
        Ok(_) | Err(Reason::Invalid | Reason::NotFound) => Some("y"),
        Err(Reason::WrongState | Reason::SessionEnded) => Some("y"),
        Err(Reason::Forbidden) => Some("-"),
        Err(Reason::Unauthenticated) => Some("?"),
        Err(Reason::NoLeader | Reason::OutcomeUnknown) => None,
        Err(other) => panic!("{call} failed with {other:?}"),
    }
}
