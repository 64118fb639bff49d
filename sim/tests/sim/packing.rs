//! Pods fill nodes under the batch scheduler, the published baselines, and an author's scheduler.

use std::path::{Path, PathBuf};

use omega_schedulers::{Draft, Round, Scheduler};
use omega_sim::{
    Error, Lab, PackPlacement, PackReport, PackSettings,
    workload::{Amounts, Node, Pod, read_nodes, read_pods},
};

const BUILT_IN: [PackPlacement; 3] =
    [PackPlacement::BuiltIn, PackPlacement::Random, PackPlacement::BestFit];

fn settings(placement: PackPlacement, demand: f64, seeds: u32) -> PackSettings {
    let mut settings = PackSettings::default();
    (settings.placement, settings.demand, settings.seeds) = (Some(placement), demand, seeds);
    settings.check = true;
    settings
}

fn pack(lab: &Lab, nodes: &str, pods: &str, settings: &PackSettings) -> Result<PackReport, Error> {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: String| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    let nodes = write("nodes.csv", format!("cpu_milli,memory_mib,gpu,model\n{nodes}"));
    let pods =
        write("pods.csv", format!("cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n{pods}"));
    lab.pack(&read_nodes(&nodes)?.items, &read_pods(&pods)?.items, settings)
}

/// The percentage of GPU that is allocated, the pods placed, and the pods dropped.
fn outcome(nodes: &str, pods: &str, settings: &PackSettings) -> [f64; 3] {
    let report = pack(&Lab::default(), nodes, pods, settings).unwrap();
    [report.gpu_allocated_percent, report.pods_placed, report.pods_dropped]
}

#[test]
fn a_list_is_stretched_or_cut_to_the_demand() {
    for pods in ["1000,0,1,500,\n".to_owned(), "1000,0,1,500,\n".repeat(100)] {
        let at = |demand| {
            outcome("64000,1024,5,T4\n", &pods, &settings(PackPlacement::BuiltIn, demand, 1))
        };
        assert_eq!([at(55.0), at(130.0)], [[50.0, 5.0, 0.0], [100.0, 10.0, 3.0]]);
    }
}

#[test]
fn a_pod_is_dropped_only_if_no_device_model_or_cpu_is_left_for_it() {
    let nodes = "64000,1024,2,T4\n1000,1024,2,T4\n64000,1024,6,A10\n";
    for placement in BUILT_IN {
        let outcome = outcome(nodes, "1000,1,1,600,T4\n", &settings(placement, 60.0, 2));
        assert_eq!(outcome, [18.0, 3.0, 7.0], "{placement:?}");
    }
}

#[test]
fn best_fit_fills_a_device_that_random_may_not() {
    let pods = "1000,1,1,500,\n1000,1,1,500,\n1000,1,1,1000,\n";
    let percent =
        |placement| outcome("64000,1024,2,T4\n", pods, &settings(placement, 100.0, 12))[0];
    assert_eq!(percent(PackPlacement::BestFit), 100.0);
    assert!(percent(PackPlacement::Random) < 100.0);
}

#[test]
fn the_same_seed_gives_the_same_result() {
    let (nodes, pods) = ("8000,1024,1,T4\n".repeat(70), "3000,1,1,470,\n1000,1,1,810,\n");
    for placement in BUILT_IN {
        let run = || pack(&Lab::default(), &nodes, pods, &settings(placement, 130.0, 1)).unwrap();
        assert_eq!(run(), run(), "{placement:?}");
    }
}

#[test]
fn an_authors_scheduler_is_the_default_of_its_lab() {
    struct Idle;
    impl Scheduler for Idle {
        fn schedule(&mut self, round: &mut Round, _: &mut Draft) {
            round.wake_at(round.now_ms());
        }
    }
    let lab = Lab::with_scheduler("idle", || Idle);
    let gpu = Amounts::new(1000, 1 << 30, 1000);
    let (nodes, pods) = ([Node::new("only", gpu)], [Pod::new(gpu)]);
    let report = lab.pack(&nodes, &pods, &PackSettings::default()).unwrap();
    assert_eq!((report.settings.placement, report.pods_dropped), (Some(PackPlacement::Own), 1.0));
}

#[test]
fn an_experiment_that_cannot_be_run_is_refused_with_the_cause() {
    let (nodes, pods) = ("8000,1024,1,T4\n", "1,1,1,1000,\n");
    for (nodes, pods, settings, cause) in [
        ("8000,1024,0,\n", pods, PackSettings::default(), "no node has a GPU"),
        (nodes, "1,1,0,0,\n", PackSettings::default(), "no pod asks for a GPU"),
        (nodes, pods, settings(PackPlacement::Random, f64::NAN, 1), "--demand must be"),
        (nodes, pods, settings(PackPlacement::Random, 1e30, 1), "lower --demand"),
        (nodes, pods, settings(PackPlacement::Random, 130.0, 0), "--seeds must be"),
        (nodes, pods, settings(PackPlacement::Own, 130.0, 1), "no scheduler of its own"),
    ] {
        let error = pack(&Lab::default(), nodes, pods, &settings).unwrap_err();
        assert!(error.is_usage() && error.to_string().contains(cause), "{error}");
    }
}

/// An eighth of the nodes is quick in a debug build, and packs about as well as all of them.
#[test]
#[ignore = "needs OMEGA_TEST_DATA"]
fn on_part_of_alibabas_cluster_the_batch_scheduler_beats_the_baselines() {
    let data = PathBuf::from(std::env::var_os("OMEGA_TEST_DATA").unwrap());
    let file = |name: &str| data.join(Path::new("gpu").join(name));
    let nodes = read_nodes(&file("openb_node_list_gpu_node.csv")).unwrap().items;
    let nodes: Vec<_> = nodes.into_iter().step_by(8).collect();
    let pods = read_pods(&file("openb_pod_list_default.csv")).unwrap().items;
    let [ours, random, best_fit] = BUILT_IN.map(|placement| {
        let report = Lab::default().pack(&nodes, &pods, &settings(placement, 130.0, 1));
        report.unwrap().gpu_allocated_percent
    });
    let story = format!("batch allocates {ours}, random {random} and best fit {best_fit}");
    assert!(ours > 95.0 && ours > best_fit + 1.5 && best_fit > random + 3.0, "{story}");
}
