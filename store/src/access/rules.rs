//! For each call, who may make it and which member serves it. A call that is not listed is refused.

use omega_proto::v1::Role::{self, Node, Scheduler, Submitter, Viewer};

pub(super) enum Rule {
    /// Anyone. Probes of health cannot send a token, and learn nothing of the cell.
    Open,
    /// Other members, by their certificates.
    Members,
    /// An admin or one of these roles. Any member serves it.
    Anywhere(&'static [Role]),
    /// The same, but only the leader serves it, and other members pass it on.
    AtLeader(&'static [Role]),
}

pub(super) fn rule(path: &str) -> Option<Rule> {
    use Rule::*;
    Some(match path.strip_prefix('/')?.split_once('/')? {
        ("grpc.health.v1.Health", _) => Open,
        ("grpc.reflection.v1.ServerReflection" | "grpc.reflection.v1alpha.ServerReflection", _) => {
            Anywhere(&[Viewer, Submitter, Scheduler, Node])
        }
        ("omega.internal.Peer", _) => Members,

        ("omega.v1.Jobs", "Apply" | "CancelJob" | "DeleteJob" | "HoldJob") => {
            AtLeader(&[Submitter])
        }
        ("omega.v1.Jobs", "GetJob" | "ListJobs" | "ListTasks" | "WatchJobs" | "WaitJob") => {
            Anywhere(&[Viewer, Submitter, Scheduler])
        }
        ("omega.v1.Jobs", "ExplainJob") => AtLeader(&[Viewer, Submitter, Scheduler]),
        ("omega.v1.Jobs", "ReadLogs") => AtLeader(&[Viewer, Submitter]),

        ("omega.v1.Services", "ScaleJob" | "RestartJob" | "RollbackJob" | "DeleteAlias") => {
            AtLeader(&[Submitter])
        }
        (
            "omega.v1.Services",
            "ListVersions" | "ListEndpoints" | "WatchEndpoints" | "ListAliases",
        ) => Anywhere(&[Viewer, Submitter, Scheduler]),

        ("omega.v1.Configs", "GetConfig" | "ListConfigs") => Anywhere(&[Viewer, Submitter]),
        ("omega.v1.Configs", "DeleteConfig") => AtLeader(&[Submitter]),

        ("omega.v1.Cells", "Watch") => Anywhere(&[Viewer, Scheduler]),
        (
            "omega.v1.Cells",
            "GetStatus" | "ListNodes" | "ListSchedulers" | "ListMembers" | "ListQuotas",
        ) => Anywhere(&[Viewer, Submitter, Scheduler]),
        ("omega.v1.Cells", "ListEvents") => Anywhere(&[Viewer, Submitter]),
        ("omega.v1.Cells", "ReadUsage") => AtLeader(&[Viewer, Submitter]),
        // Only the leader hears how busy the schedulers are.
        ("omega.v1.Cells", "GetConflicts") => AtLeader(&[Viewer, Submitter, Scheduler]),

        ("omega.v1.Scheduling", _) => AtLeader(&[Scheduler]),
        ("omega.v1.Agents", _) => AtLeader(&[Node]),

        ("omega.v1.Admin", "ListTokens" | "Backup") => Anywhere(&[]),
        ("omega.v1.Admin", _) => AtLeader(&[]),
        _ => return None,
    })
}
