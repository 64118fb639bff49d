//! The metrics of a member, a scheduler and an agent.

use std::env;

use super::Caller;
use crate::harness::{Sandbox, eventually};

#[test]
#[ignore = "needs promtool"]
fn each_part_counts_its_work_in_metrics_that_promtool_accepts() {
    let promtool = env::var("OMEGA_TEST_PROMTOOL").expect("set OMEGA_TEST_PROMTOOL");
    let cell = Sandbox::new();
    cell.init(1);
    let (agent, scheduler) = (cell.free_address(), cell.free_address());
    let _parts = [
        cell.server("cell/member-1 --schedulers none"),
        cell.agent("n1", &format!("--metrics {agent}")),
        cell.omega(&format!("scheduler batch --config cell/scheduler.toml --metrics {scheduler}"))
            .start(),
    ];
    cell.omega("run --tasks 3 --wait -- true").succeeds();

    let part = |address| Caller {
        cell: &cell,
        address: format!("http://{address}"),
        token: String::new(),
    };
    for (caller, lines) in [
        (
            Caller::admin(&cell),
            &[
                "omega_cell_jobs{state=\"succeeded\"} 1\n",
                "omega_cell_cpus{of=\"capacity\"} 4\n",
                "omega_scheduler_claims_accepted_total{scheduler=\"batch\"} 3\n",
                "omega_store_log_write_seconds_count",
            ][..],
        ),
        (
            part(&agent),
            &["omega_agent_endings_total{cause=\"exited\"} 3\n", "omega_agent_attempts 0\n"],
        ),
        (part(&scheduler), &["omega_scheduler_commit_seconds_count{scheduler=\"batch\"}"]),
    ] {
        let text = eventually(&format!("the metrics have {lines:?}"), || {
            let text = caller.curl("GET /metrics").succeeds().stdout;
            lines.iter().all(|line| text.contains(line)).then_some(text)
        });
        cell.write("metrics", text);
        cell.command("sh").arg("-c").arg(format!("'{promtool}' check metrics <metrics")).succeeds();
    }
}
