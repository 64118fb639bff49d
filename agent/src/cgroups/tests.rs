//! Cgroups against a fake tree, in which a test makes the files that the kernel would.

use std::{path::PathBuf, process};

use tempfile::tempdir;

use super::{
    home::{Place, Unconfined},
    *,
};

const ATTEMPT: AttemptKey = AttemptKey { job_id: 7, stage: 0, index: 3, number: 1 };

fn fake(folder: &Path, files: &[(&str, &str)]) {
    fs::create_dir_all(folder).unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
}

fn read(folder: &Path, file: &str) -> String {
    fs::read_to_string(folder.join(file)).unwrap()
}

fn folder_of(cgroups: &Cgroups, name: impl std::fmt::Display) -> PathBuf {
    cgroups.home.of(Controller::Pids).unwrap().folder.join(format!("{}{name}", cgroups.prefix))
}

fn place(folder: impl Into<PathBuf>, is_v1: bool) -> Place {
    Place { folder: folder.into(), is_v1 }
}

fn in_v2(home: &Path, record: &str) -> Cgroups {
    Cgroups::new(Home(Controller::ALL.map(|_| Ok(place(home, false)))), &home.join(record)).unwrap()
}

#[test]
fn the_home_is_the_agents_own_cgroup_wherever_that_is_mounted() {
    let v2 = "30 1 0:9 / /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate";
    let unit = Some(place("/cg/omega.service", false));
    assert_eq!(Place::locate(Controller::Cpu, "0::/omega.service", v2), unit);
    assert_eq!(Place::locate(Controller::Cpu, "0::/omega.service/omega-leaf", v2), unit);
    assert_eq!(Place::locate(Controller::Cpu, "0::/../elsewhere", v2), None);
    assert_eq!(Place::locate(Controller::Cpu, "0::/", ""), None);

    let hybrid = [
        v2,
        "31 1 0:10 / /v1/cpuset rw - cgroup cgroup rw,cpuset",
        "32 1 0:11 / /v1/cpu rw - cgroup cgroup rw,cpu,cpuacct",
        "33 1 0:12 /box /v1/memory rw - cgroup cgroup rw,memory",
    ];
    let memberships = "3:cpuset:/\n2:cpu,cpuacct:/a:b\n1:memory:/box/c\n0::/";
    assert_eq!(
        Controller::ALL.map(|it| Place::locate(it, memberships, &hybrid.join("\n")).unwrap()),
        [place("/v1/memory/c", true), place("/v1/cpu/a:b", true), place("/cg", false)]
    );
}

#[test]
fn in_v2_an_agent_moves_to_a_leaf_only_if_it_is_alone_and_has_the_controller() {
    let dir = tempdir().unwrap();
    let (own, leaf) = (dir.path(), dir.path().join("omega-leaf"));
    let (home, pid) = (place(own, false), process::id().to_string());
    fake(own, &[("cgroup.controllers", "cpuset pids"), ("cgroup.subtree_control", "")]);
    assert!(matches!(home.make_ready(Controller::Cpu), Err(Unconfined::NoController(_))));

    fake(own, &[("cgroup.procs", &format!("{pid}\n1\n"))]);
    home.make_ready(Controller::Pids).expect("the root cgroup may be shared");
    fake(own, &[("cgroup.type", "domain"), ("cgroup.subtree_control", "")]);
    assert!(matches!(home.make_ready(Controller::Pids), Err(Unconfined::Shared(_))));
    assert!(!leaf.exists());

    fake(own, &[("cgroup.procs", &pid)]);
    fake(&leaf, &[("cgroup.procs", "")]);
    home.make_ready(Controller::Pids).unwrap();
    assert_eq!(read(&leaf, "cgroup.procs"), pid);
    assert_eq!(read(own, "cgroup.subtree_control"), "+pids");
}

#[test]
fn a_missing_controller_takes_only_its_own_limit_away() {
    let dir = tempdir().unwrap();
    let mut cgroups = in_v2(dir.path(), "record");
    cgroups.home.0[0] = Err(Unconfined::NoController(Controller::Memory));
    fake(&folder_of(&cgroups, ATTEMPT), &[("pids.max", "")]);
    let limits = v1::Limits { memory_bytes: Some(1), processes: Some(9), cpu_millis: None };
    let cgroup = cgroups.create(ATTEMPT, limits).unwrap();
    assert!(!cgroup.limits_memory() && read(&folder_of(&cgroups, ATTEMPT), "pids.max") == "9");
    assert!(matches!(&cgroups.unenforced(limits)[..], [line] if line.contains("on memory")));
    assert!(cgroups.unenforced(v1::Limits::default()).is_empty());
}

#[test]
fn a_plain_cgroup_serves_the_next_task_only_if_it_is_empty() {
    let dir = tempdir().unwrap();
    let cgroups = in_v2(dir.path(), "record");
    let folder = folder_of(&cgroups, "plain-0");
    fake(&folder, &[("pids.max", ""), ("pids.current", "1\n")]);
    let cgroup = cgroups.create(ATTEMPT, v1::Limits::default()).unwrap();
    let cgroup = cgroups.keep(cgroup).expect("it still holds a process");
    fake(&folder, &[("pids.current", "0\n")]);
    assert!(cgroups.keep(cgroup).is_none());
    cgroups.create(ATTEMPT, v1::Limits::default()).expect("no second one is faked");
}

#[test]
fn in_v2_one_cgroup_holds_every_limit_and_counts_when_they_are_met() {
    let dir = tempdir().unwrap();
    let cgroups = in_v2(dir.path(), "record");
    let folder = folder_of(&cgroups, ATTEMPT);
    let files = [
        "memory.max",
        "memory.swap.max",
        "memory.oom.group",
        "cpu.max",
        "pids.max",
        "cgroup.procs",
    ];
    fake(&folder, &files.map(|name| (name, "")));

    let limits =
        v1::Limits { cpu_millis: Some(1500), memory_bytes: Some(64 << 20), processes: None };
    let cgroup = cgroups.create(ATTEMPT, limits).unwrap();
    cgroup.entrances().unwrap().iter().for_each(|mut file| file.write_all(b"0").unwrap());
    assert_eq!(
        files.map(|name| read(&folder, name)),
        ["67108864", "0", "1", "150000 100000", "4096", "0"]
    );

    fake(&folder, &[("memory.events", "max 9\noom 0\noom_kill 0\noom_group_kill 0\n")]);
    assert!(cgroup.out_of_memory().is_none());
    fake(&folder, &[("memory.events", "max 9\noom 1\noom_kill 2\noom_group_kill 1\n")]);
    assert!(cgroup.out_of_memory().unwrap().to_string().contains("memory limit of 64 MiB"));

    fake(&folder, &[("pids.events", "max 0\n")]);
    assert!(cgroup.out_of_processes().is_none());
    fake(&folder, &[("pids.events", "max 10\n")]);
    assert!(cgroup.out_of_processes().unwrap().to_string().contains("limit of 4096 processes"));
}

#[test]
fn a_cpu_quota_stays_within_what_the_kernel_takes() {
    assert_eq!([1, 1500, u64::MAX].map(cpu_quota_us), [1000, 150_000, (1 << 44) - 1]);
}

#[test]
fn a_cgroup_that_cannot_be_limited_is_removed() {
    let dir = tempdir().unwrap();
    let cgroups = in_v2(dir.path(), "record");
    let limits = v1::Limits { cpu_millis: Some(1), ..Default::default() };
    assert!(cgroups.create(ATTEMPT, limits).is_err());
    assert!(!folder_of(&cgroups, ATTEMPT).exists());
}

#[test]
fn only_a_nodes_own_leftovers_are_removed() {
    let dir = tempdir().unwrap();
    let [ours, theirs] = ["ours", "theirs"].map(|name| {
        let cgroups = in_v2(dir.path(), name);
        fake(&folder_of(&cgroups, ATTEMPT), &[]);
        folder_of(&cgroups, ATTEMPT)
    });
    fake(dir.path(), &[("torn", &format!("{}/{NAME_START}", dir.path().display()))]);
    Cgroups::remove_leftovers(&dir.path().join("torn"));
    Cgroups::remove_leftovers(&dir.path().join("ours"));
    assert!(!ours.exists() && theirs.exists());
}

#[test]
fn leftovers_are_found_by_a_record_in_format_1() {
    let dir = tempdir().unwrap();
    let prefixes = ["cpu", "pids"]
        .map(|home| format!("{}/{home}/omega-task-00000000000000ab-", dir.path().display()));
    let leftovers = prefixes.clone().map(|prefix| PathBuf::from(prefix + "7-0-3-1"));
    leftovers.iter().for_each(|folder| fake(folder, &[]));
    fake(dir.path(), &[("cgroups", &prefixes.join("\n"))]);
    Cgroups::remove_leftovers(&dir.path().join("cgroups"));
    assert!(!leftovers.iter().any(|folder| folder.exists()));
}
