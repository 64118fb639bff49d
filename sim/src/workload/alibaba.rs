//! The lists of nodes and pods of Alibaba's GPU trace of 2023.

use std::collections::HashSet;

use omega_cell::limits::{MAX_GPUS, MAX_NODES};

use super::{
    Amounts, Class, Job, MIB, MILLI, Node, Pod,
    names::{self, Models},
    notes::Notes,
    table::{Row, Schema, Table},
};
use crate::Error;

pub(super) const NODES: Schema = Schema {
    name: "node list",
    required: &["cpu_milli", "memory_mib", "gpu"],
    optional: &["sn", "model"],
    unused: &[],
};

pub(super) const PODS: Schema = Schema {
    name: "pod list",
    required: &["cpu_milli", "memory_mib", "num_gpu", "gpu_milli"],
    optional: &["name", "gpu_spec", "qos", "creation_time", "scheduled_time", "deletion_time"],
    unused: &["pod_phase"],
};

/// The longest label of a DNS name.
const MAX_NAME_BYTES: usize = 63;

pub(super) fn nodes(table: &Table, notes: &mut Notes) -> Result<Vec<Node>, Error> {
    let (mut nodes, mut taken) = (Vec::new(), HashSet::new());
    table.each_row(|row| {
        if nodes.len() == MAX_NODES {
            return Err(row.error(format!("a cell has at most {MAX_NODES} nodes; list fewer")));
        }
        let mut name = row.text("sn").to_lowercase();
        if !is_node_name(&name) || taken.contains(&name) {
            if table.has("sn") {
                let reason = "nodes whose name is missing, repeated or not a DNS label are renamed";
                notes.repair(row.file(), row.line, reason);
            }
            // No label has a dot, so this name is free.
            name = format!("line.{}", row.line);
        }
        taken.insert(name.clone());
        let gpus = u64::from(row.count("gpu", MAX_GPUS as u32)?);
        let gpu_model = if gpus > 0 { names::model(row.text("model")) } else { String::new() };
        nodes.push(Node { name, capacity: amounts(row, gpus * MILLI)?, gpu_model, present: true });
        Ok(())
    })?;
    Ok(nodes)
}

fn is_node_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.trim_matches('-') == name
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

pub(super) fn pods(table: &Table, notes: &mut Notes) -> Result<Vec<Pod>, Error> {
    let (mut pods, mut models) = (Vec::new(), Models::default());
    table.each_row(|row| pod(row, &mut models, notes).map(|pod| pods.push(pod)))?;
    Ok(pods)
}

/// Each pod is submitted when it was created, and runs for as long as it held its node.
pub(super) fn jobs(table: &Table, notes: &mut Notes) -> Result<Vec<Job>, Error> {
    if !table.has("creation_time") || !table.has("deletion_time") {
        return Err(table.text.error(
            "this pod list cannot be replayed without `creation_time` and `deletion_time`; \
             add them, or use `omega sim pack`",
        ));
    }
    let start_column = if table.has("scheduled_time") { "scheduled_time" } else { "creation_time" };
    let (mut jobs, mut models) = (Vec::new(), Models::default());
    table.each_row(|row| {
        let Pod { needs, gpu_models } = pod(row, &mut models, notes)?;
        let submit_us = row.time("creation_time")?;
        let Some(start) = row.optional(start_column, Row::time)? else {
            notes.skip(row.file(), row.line, "pods that never ran, so their run time is unknown");
            return Ok(());
        };
        let end = row.optional("deletion_time", Row::time)?;
        let Some(duration) = end.map_or(Some(super::FOREVER), |end| end.checked_sub(start)) else {
            notes.skip(row.file(), row.line, "pods that end before they start");
            return Ok(());
        };
        let is_service = matches!(row.text("qos").to_lowercase().as_str(), "ls" | "guaranteed");
        let class = if is_service { Class::Service } else { Class::Batch };
        jobs.push(Job { gpu_models, ..Job::new(submit_us, class, 1, needs, duration) });
        Ok(())
    })?;
    Ok(jobs)
}

fn pod(row: &Row, models: &mut Models, notes: &mut Notes) -> Result<Pod, Error> {
    let devices = u64::from(row.count("num_gpu", MAX_GPUS as u32)?);
    let share = match devices {
        0 => row.optional("gpu_milli", |row, column| row.count(column, MILLI as u32))?.unwrap_or(0),
        _ => row.count("gpu_milli", MILLI as u32)?,
    };
    let mut repair = |reason| notes.repair(row.file(), row.line, reason);
    let gpu_millis = match (devices, u64::from(share)) {
        (0, 0) => 0,
        (0, _) | (_, 0) => {
            repair("pods with only one of `num_gpu` and `gpu_milli` get no GPU");
            0
        }
        (1, share) => share,
        (_, share) => {
            if share < MILLI {
                repair("pods that ask for a share of several GPUs get the whole of each");
            }
            devices * MILLI
        }
    };
    let gpu_models = models.read(row, "gpu_spec")?.filter(|_| gpu_millis > 0);
    Ok(Pod { needs: amounts(row, gpu_millis)?, gpu_models })
}

fn amounts(row: &Row, gpu_millis: u64) -> Result<Amounts, Error> {
    let (cpu_millis, memory_bytes) = (row.amount("cpu_milli", 1)?, row.amount("memory_mib", MIB)?);
    Ok(Amounts { cpu_millis, memory_bytes, gpu_millis })
}
