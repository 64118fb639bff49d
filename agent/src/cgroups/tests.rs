//! Cgroups against a fake tree, in which a test makes the files that the kernel would.

use std::{path::PathBuf, process};

use tempfile::tempdir;

use super::*;

const ATTEMPT: AttemptKey = AttemptKey { job_id: 7, stage: 0, index: 3, number: 1 };

fn fake(folder: &Path, files: &[(&str, &str)]) {
    fs::create_dir_all(folder).unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
}

fn read(folder: &Path, file: &str) -> String {
    fs::read_to_string(folder.join(file)).unwrap()
}

fn folder_of(cgroups: &Cgroups) -> PathBuf {
    cgroups.home.folders()[0].join(format!("{}{ATTEMPT}", cgroups.prefix))
}

#[test]
fn the_home_is_the_agents_own_cgroup_wherever_that_is_mounted() {
    let v2 = "30 1 0:9 / /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate";
    let unit = Some(Home::V2("/cg/omega.service".into()));
    assert_eq!(Home::locate("0::/omega.service", v2), unit);
    assert_eq!(Home::locate("0::/omega.service/omega-leaf", v2), unit);
    assert_eq!(Home::locate("0::/../elsewhere", v2), None);
    assert_eq!(Home::locate("0::/", ""), None);

    let hybrid = [
        v2,
        "31 1 0:10 / /v1/cpuset rw - cgroup cgroup rw,cpuset",
        "32 1 0:11 / /v1/cpu rw - cgroup cgroup rw,cpu,cpuacct",
        "33 1 0:12 /box /v1/memory rw - cgroup cgroup rw,memory",
    ];
    assert_eq!(
        Home::locate("3:cpuset:/\n2:cpu,cpuacct:/a:b\n1:memory:/box/c\n0::/", &hybrid.join("\n")),
        Some(Home::V1 { memory: "/v1/memory/c".into(), cpu: "/v1/cpu/a:b".into() })
    );
}

#[test]
fn in_v2_an_agent_moves_to_a_leaf_only_if_it_is_alone_and_has_the_controllers() {
    let dir = tempdir().unwrap();
    let (own, leaf) = (dir.path(), dir.path().join("omega-leaf"));
    let (home, pid) = (Home::V2(own.into()), process::id().to_string());
    fake(own, &[("cgroup.controllers", "cpuset memory"), ("cgroup.subtree_control", "")]);
    assert!(matches!(home.make_ready(), Err(Unconfined::NoControllers)));

    fake(own, &[("cgroup.controllers", "cpu memory"), ("cgroup.procs", &format!("{pid}\n1\n"))]);
    home.make_ready().unwrap();
    assert!(!leaf.exists());

    fake(own, &[("cgroup.procs", &pid), ("cgroup.subtree_control", "")]);
    fake(&leaf, &[("cgroup.procs", "")]);
    home.make_ready().unwrap();
    assert_eq!(read(&leaf, "cgroup.procs"), pid);
    assert_eq!(read(own, "cgroup.subtree_control"), "+cpu +memory");
}

#[test]
fn in_v2_one_cgroup_holds_both_limits_and_counts_kills() {
    let dir = tempdir().unwrap();
    let cgroups = Cgroups::new(Home::V2(dir.path().into()), &dir.path().join("record")).unwrap();
    let folder = folder_of(&cgroups);
    let files = ["memory.max", "memory.swap.max", "memory.oom.group", "cpu.max", "cgroup.procs"];
    fake(&folder, &files.map(|name| (name, "")));

    let limits = v1::Limits { cpu_millis: Some(1500), memory_bytes: Some(64 << 20) };
    let cgroup = cgroups.create(ATTEMPT, limits).unwrap();
    cgroup.entrances().unwrap().iter().for_each(|mut file| file.write_all(b"0").unwrap());
    assert_eq!(files.map(|name| read(&folder, name)), ["67108864", "0", "1", "150000 100000", "0"]);

    fake(&folder, &[("memory.events", "max 9\noom 0\noom_kill 0\noom_group_kill 0\n")]);
    assert!(cgroup.out_of_memory().is_none());
    fake(&folder, &[("memory.events", "max 9\noom 1\noom_kill 2\noom_group_kill 1\n")]);
    assert!(cgroup.out_of_memory().unwrap().to_string().contains("memory limit of 64 MiB"));
}

#[test]
fn a_cgroup_that_cannot_be_limited_is_removed() {
    let dir = tempdir().unwrap();
    let cgroups = Cgroups::new(Home::V2(dir.path().into()), &dir.path().join("record")).unwrap();
    let limits = v1::Limits { cpu_millis: Some(1), memory_bytes: None };
    assert!(cgroups.create(ATTEMPT, limits).is_err());
    assert!(!folder_of(&cgroups).exists());
}

#[test]
fn only_a_nodes_own_leftovers_are_removed() {
    let dir = tempdir().unwrap();
    let [ours, theirs] = ["ours", "theirs"].map(|name| {
        let cgroups = Cgroups::new(Home::V2(dir.path().into()), &dir.path().join(name)).unwrap();
        fake(&folder_of(&cgroups), &[]);
        folder_of(&cgroups)
    });
    fake(dir.path(), &[("torn", &format!("{}/{NAME_START}", dir.path().display()))]);
    Cgroups::remove_leftovers(&dir.path().join("torn"));
    Cgroups::remove_leftovers(&dir.path().join("ours"));
    assert!(!ours.exists() && theirs.exists());
}
