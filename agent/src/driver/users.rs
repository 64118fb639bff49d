//! Chooses the Unix user that a task runs as.

use std::{
    collections::HashMap,
    ffi::CString,
    fs,
    io::{self, ErrorKind},
    ops::Range,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    time::Instant,
};

use nix::unistd::{self, Uid, geteuid};

use crate::{
    error::{Context, Error},
    folder::Folder,
    limits,
    options::TaskUser,
    supervisor::protocol::User,
};

/// Above the uids that are customarily given to people and to containers, and below 2^31.
const NAMESPACE_UIDS: Range<u32> = 0x7000_0000..0x7ffe_0000;

pub(super) enum Users {
    Inherit,
    Named(User),
    PerNamespace {
        claims: PathBuf,
        known: HashMap<String, u32>,
        /// The latest account that a task was bound to, which spares an array a look-up for each task.
        recent: Option<(String, Instant, User)>,
    },
}

/// Why a task cannot run as the user that its submitter is bound to.
#[derive(Debug, thiserror::Error)]
pub(super) enum NoAccount {
    #[error(
        "its submitter is bound to the Unix user {0}, who has no account on this node; \
         create it there, or submit the job with another token"
    )]
    Missing(String),
    #[error("cannot look up the Unix user {0}: {1}; check the node's user database")]
    Unreadable(String, io::Error),
}

impl Users {
    pub(super) fn new(choice: &TaskUser, folder: &Folder) -> Result<Self, Error> {
        let own = geteuid();
        match choice {
            TaskUser::PerNamespace if own.is_root() => Ok(Self::PerNamespace {
                claims: folder.users(),
                known: HashMap::new(),
                recent: None,
            }),
            TaskUser::PerNamespace | TaskUser::Inherit => Ok(Self::Inherit),
            TaskUser::Named(name) => match look_up(name).trying_to("look up the task user")? {
                None => Err(Error::UnknownUser { user: name.clone() }),
                Some(user) if user.uid == own.as_raw() => Ok(Self::Inherit),
                Some(user) if own.is_root() => Ok(Self::Named(user)),
                Some(_) => Err(Error::NeedsRoot { user: name.clone() }),
            },
        }
    }

    /// The user for a task, or `None` for the agent's own. The outer error is the node's, and the
    /// inner one only the task's.
    pub(super) fn of(
        &mut self,
        namespace: &str,
        bound_to: &str,
    ) -> Result<Result<Option<User>, NoAccount>, Error> {
        Ok(match self {
            Self::Inherit => Ok(None),
            Self::Named(user) => Ok(Some(user.clone())),
            Self::PerNamespace { recent, .. } if !bound_to.is_empty() => {
                account(bound_to, recent).map(Some)
            }
            Self::PerNamespace { claims, known, .. } => {
                if !known.contains_key(namespace) {
                    known.insert(
                        namespace.into(),
                        claim(claims, namespace).on_file("record a uid in", claims)?,
                    );
                }
                Ok(Some(without_account(known[namespace])))
            }
        })
    }
}

fn account(name: &str, recent: &mut Option<(String, Instant, User)>) -> Result<User, NoAccount> {
    if let Some((known, since, user)) = recent
        && known == name
        && since.elapsed() < limits::ACCOUNT_MEMORY
    {
        return Ok(user.clone());
    }
    let found = look_up(name).map_err(|cause| NoAccount::Unreadable(name.into(), cause))?;
    let user = found.ok_or_else(|| NoAccount::Missing(name.into()))?;
    *recent = Some((name.into(), Instant::now(), user.clone()));
    Ok(user)
}

fn without_account(uid: u32) -> User {
    User { uid, gid: uid, groups: Vec::new() }
}

fn look_up(name: &str) -> io::Result<Option<User>> {
    let number = name.parse().ok();
    let account = match number {
        Some(uid) => unistd::User::from_uid(Uid::from_raw(uid))?,
        None => unistd::User::from_name(name)?,
    };
    let Some(account) = account else { return Ok(number.map(without_account)) };
    let groups = unistd::getgrouplist(&CString::new(account.name)?, account.gid)?;
    let groups = groups.into_iter().map(Into::into).collect();
    Ok(Some(User { uid: account.uid.into(), gid: account.gid.into(), groups }))
}

/// A hash gives a namespace the same uid on every node, which shared folders need. Each uid in use
/// is claimed by a link to its namespace's name, so that two that collide are still kept apart.
fn claim(claims: &Path, namespace: &str) -> io::Result<u32> {
    let Range { start, end } = NAMESPACE_UIDS;
    let first = start + crc32fast::hash(namespace.as_bytes()) % (end - start);
    let owner = Path::new("namespace").join(namespace);
    for uid in (first..end).chain(start..first) {
        let link = claims.join(uid.to_string());
        match symlink(&owner, &link) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ if fs::read_link(&link)? == owner => return Ok(uid),
            _ => {}
        }
    }
    Err(io::Error::other("every uid is taken"))
}

#[test]
fn namespaces_whose_hashes_collide_get_different_uids_and_keep_them() {
    let dir = tempfile::tempdir().unwrap();
    assert_eq!(crc32fast::hash(b"plumless"), crc32fast::hash(b"buckeroo"));
    let uids = ["plumless", "buckeroo", "buckeroo", "plumless"]
        .map(|name| claim(dir.path(), name).unwrap());
    assert_eq!(uids, [uids[0], uids[0] + 1, uids[0] + 1, uids[0]]);
}

/// Files in shared folders keep their owners, and nodes of different releases must agree.
#[test]
fn a_namespace_has_the_uid_and_the_claims_of_format_1() {
    let [fresh, used] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    assert_eq!(claim(fresh.path(), "default").unwrap(), 1_937_375_455);
    symlink("namespace/other", used.path().join("1937375455")).unwrap();
    symlink("namespace/default", used.path().join("1937375456")).unwrap();
    assert_eq!(claim(used.path(), "default").unwrap(), 1_937_375_456);
}
