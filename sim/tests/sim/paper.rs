//! The Omega paper's experiment, against the results of a model that matches Google's simulator.

use std::{env, fs, path::PathBuf};

use omega_sim::{Input, Lab};

use crate::engine::settings;

/// An unoptimised build takes only the rows whose scheduler is too slow to place much.
#[test]
#[ignore = "needs the job list in OMEGA_TEST_DATA"]
fn the_expected_results_are_met() {
    let data = PathBuf::from(env::var_os("OMEGA_TEST_DATA").expect("OMEGA_TEST_DATA is not set"));
    let jobs = Input::read(&[data.join("omega/jobs.csv")]).unwrap();
    let table = fs::read_to_string(data.join("omega/expected.csv")).unwrap();
    let is_quick = cfg!(debug_assertions);
    let rows = table.lines().skip(1).map(|row| row.split(',').collect::<Vec<_>>());
    let rows: Vec<_> =
        rows.filter(|it| !is_quick || (it[0], it[4]) == ("mono-single", "60.0")).collect();
    assert!(!rows.is_empty());

    for rows in rows.chunk_by(|a, b| a[..5] == b[..5]) {
        let names = ["architecture", "conflict", "commit", "batch-schedulers"];
        let given = names.iter().zip(&rows[0]).filter(|(_, value)| !value.is_empty());
        let given: String = given.map(|(name, value)| format!("--{name} {value} ")).collect();
        let flags = format!(
            "{given} --service-t-job {}s --seeds {} --horizon 24h --placement random --alternates 0",
            rows[0][4],
            if is_quick { 1 } else { 5 }
        );
        let report = Lab::default().run(&jobs, &settings(&flags)).unwrap();
        for row in rows {
            let got = report.mean.workloads[row[5]];
            let [busyness, conflicts, wait] = [6, 7, 8].map(|at| row[at].parse::<f64>().unwrap());
            let said = format!("{}: {:?}", row.join(","), &got.values()[..3]);
            println!("{said}");
            assert!(is_near(got.busyness, busyness, 0.05), "{said}");
            assert!(conflicts < 0.2 || is_near(got.conflict_fraction, conflicts, 0.15), "{said}");
            assert!(row[0] == "shared" || is_near(got.wait_first_s, wait, 0.05), "{said}");
        }
    }
}

fn is_near(got: f64, expected: f64, tolerance: f64) -> bool {
    (got - expected).abs() <= tolerance * expected
}
