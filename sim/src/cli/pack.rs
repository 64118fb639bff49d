//! `sim pack`: how much of a cell's GPUs a scheduler manages to allocate.

use std::path::PathBuf;

use serde_json::json;

use super::{Output, print, tables};
use crate::{
    Error, Lab, PackReport, PackSettings,
    workload::{read_nodes, read_pods},
};

const EXAMPLES: &str = "\
Examples:
  omega sim pack --node-list nodes.csv --pod-list pods.csv --seeds 10
  omega sim pack --node-list nodes.csv --pod-list pods.csv --demand 100 --placement best-fit";

/// Fill nodes with pods that never leave, and measure how much GPU gets allocated
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct PackArgs {
    /// The nodes, as in Alibaba's GPU trace: cpu_milli, memory_mib, gpu and model
    #[arg(long, value_name = "FILE")]
    node_list: PathBuf,
    /// The pods, likewise: cpu_milli, memory_mib, num_gpu, gpu_milli and gpu_spec
    #[arg(long, value_name = "FILE")]
    pod_list: PathBuf,
    #[command(flatten)]
    settings: PackSettings,
}

impl PackArgs {
    pub(super) fn run(&self, lab: &Lab, output: Output) -> Result<(), Error> {
        let (nodes, pods) = (read_nodes(&self.node_list)?, read_pods(&self.pod_list)?);
        let notes = [nodes.notes, pods.notes].concat();
        notes.iter().for_each(|note| eprintln!("note: {note}"));
        let report = lab.pack(&nodes.items, &pods.items, &self.settings)?;
        if output == Output::Text {
            let settings = tables::flags(&report.settings);
            return print(format_args!("{}\n\nSettings: {settings}", table(&report)));
        }
        let mut json = json!(report);
        json["settings"]["node_list"] = json!(self.node_list.to_string_lossy());
        json["settings"]["pod_list"] = json!(self.pod_list.to_string_lossy());
        json["notes"] = json!(notes);
        print(format_args!("{json:#}"))
    }
}

fn table(report: &PackReport) -> String {
    let row = |seed: String, percent: f64, placed: f64, dropped: f64| {
        vec![seed, format!("{percent:.2}"), format!("{placed:.0}"), format!("{dropped:.0}")]
    };
    let headings = ["SEED", "GPU ALLOCATED (%)", "PODS PLACED", "PODS DROPPED"].map(String::from);
    let seeds = report.seeds.iter().map(|run| {
        let (placed, dropped) = (run.pods_placed as f64, run.pods_dropped as f64);
        row(run.seed.to_string(), run.gpu_allocated_percent, placed, dropped)
    });
    let mean =
        row("mean".into(), report.gpu_allocated_percent, report.pods_placed, report.pods_dropped);
    let mean = (report.seeds.len() > 1).then_some(mean);
    tables::grid([headings.into()].into_iter().chain(seeds).chain(mean), 1..=3)
}
