//! Finds the machine's NVIDIA GPUs, and shares them out among the nodes of one process.

use std::{
    env,
    io::{self, ErrorKind, Read},
    path::Path,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use tracing::warn;

use crate::{Error, limits};

const TOOL: &str = "nvidia-smi";
const VISIBLE_VARIABLE: &str = "CUDA_VISIBLE_DEVICES";
pub(crate) const MILLIS_PER_GPU: u64 = 1000;

/// The GPUs of one node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gpus {
    /// What `CUDA_VISIBLE_DEVICES` calls each: its number in PCI order, or its UUID.
    pub devices: Vec<String>,
    /// Their model. Empty if it is unknown, or if they differ.
    pub model: String,
}

impl Gpus {
    /// How much of the resource `gpu` they are. None, if there are none.
    pub fn millis(&self) -> Option<u64> {
        (!self.devices.is_empty()).then(|| self.devices.len() as u64 * MILLIS_PER_GPU)
    }
}

/// A line of the tool's output.
#[derive(Clone, Debug, Default, PartialEq)]
struct Device {
    name: String,
    uuid: String,
    model: String,
}

/// The GPUs of each of `nodes` nodes, no device twice. If `given_millis` says how much each node
/// has, that is believed. If not, they split what `nvidia-smi` lists. Either way they keep within
/// this process's own `CUDA_VISIBLE_DEVICES`.
///
/// # Errors
///
/// If that variable lists fewer devices than were given.
pub fn share_gpus(given_millis: Option<u64>, nodes: u32) -> Result<Vec<Gpus>, Error> {
    let visible = env::var_os(VISIBLE_VARIABLE).map(|list| list.to_string_lossy().into_owned());
    let devices = match given_millis {
        Some(millis) => {
            // The cell refuses a node with more, in better words.
            let each = (millis / MILLIS_PER_GPU).min(limits::GPUS);
            declared(each as usize * nodes as usize, visible.as_deref())?
        }
        None => detect(Path::new(TOOL), limits::GPU_TOOL_PATIENCE, visible.as_deref()),
    };
    Ok(split(&devices, nodes as usize))
}

/// What tells a task which GPUs are its own, from their numbers on a node that has `devices`.
pub(crate) fn variables(numbers: &[u32], devices: &[String]) -> Vec<(String, String)> {
    let visible = names(numbers, devices).join(",");
    // CUDA would otherwise number the devices by their speed.
    let order = (!numbers.is_empty()).then(|| ("CUDA_DEVICE_ORDER".into(), "PCI_BUS_ID".into()));
    order.into_iter().chain([(VISIBLE_VARIABLE.into(), visible)]).collect()
}

/// What the machine calls some of a node's devices.
pub(crate) fn names(numbers: &[u32], devices: &[String]) -> Vec<String> {
    let name = |&number: &u32| match devices {
        [] => Some(number.to_string()),
        _ => devices.get(number as usize).cloned(),
    };
    numbers.iter().filter_map(name).collect()
}

fn declared(wanted: usize, visible: Option<&str>) -> Result<Vec<Device>, Error> {
    let names: Vec<String> = match visible {
        Some(list) => entries(list).take(wanted).map(Into::into).collect(),
        None => (0..wanted).map(|number| number.to_string()).collect(),
    };
    if names.len() < wanted {
        return Err(Error::TooFewGpus { wanted, visible: names.len() });
    }
    Ok(names.into_iter().map(|name| Device { name, ..Default::default() }).collect())
}

/// CUDA reads the list as far as the first entry that is repeated or makes no sense.
fn entries(list: &str) -> impl Iterator<Item = &str> {
    let mut seen = Vec::new();
    list.split(',').map(str::trim).take_while(move |&entry| {
        let is_new = !seen.contains(&entry);
        seen.push(entry);
        is_new
            && (entry.parse::<u32>().is_ok()
                || entry.starts_with("GPU-")
                || entry.starts_with("MIG-"))
    })
}

fn detect(tool: &Path, patience: Duration, visible: Option<&str>) -> Vec<Device> {
    if visible.is_some_and(|list| entries(list).next().is_none()) {
        return Vec::new();
    }
    match ask(tool, patience).and_then(|listing| parse(&listing)) {
        Ok(all) => visible.map(|list| narrow(&all, list)).unwrap_or(all),
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        Err(error) => {
            warn!("no GPUs are offered, as {TOOL} failed: {error}; to offer some, give gpu=N");
            Vec::new()
        }
    }
}

/// A broken driver can leave the tool where no signal reaches it, so nothing waits for its end.
fn ask(tool: &Path, patience: Duration) -> io::Result<String> {
    let mut child = Command::new(tool)
        .args(["--query-gpu=index,uuid,name", "--format=csv,noheader"])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let (output, (sender, read)) = (child.stdout.take(), mpsc::channel());
    thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        output.map(|output| output.take(limits::GPU_LISTING_BYTES).read_to_end(&mut bytes));
        sender.send(String::from_utf8_lossy(&bytes).into_owned()).ok();
    })?;
    let deadline = Instant::now() + patience;
    let listing = read.recv_timeout(patience).ok();
    while let Some(listing) = listing.as_ref().filter(|_| Instant::now() < deadline) {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(listing.clone()),
            Some(status) => {
                let complaint = listing.lines().next().unwrap_or_default();
                return Err(io::Error::other(format!("{status} {complaint}").trim().to_owned()));
            }
            None => thread::sleep(limits::RESCAN),
        }
    }
    child.kill().ok();
    thread::Builder::new().spawn(move || child.wait())?;
    Err(io::Error::other(format!("it gave no answer in {patience:?}")))
}

/// The tool numbers devices in PCI order. It mixes warnings in with them.
fn parse(listing: &str) -> io::Result<Vec<Device>> {
    let numbered = |line: &str| {
        let mut fields = line.splitn(3, ',').map(str::trim);
        let number: u32 = fields.next()?.parse().ok()?;
        let (uuid, model) = (fields.next()?.into(), fields.next()?.into());
        Some((number, Device { name: number.to_string(), uuid, model }))
    };
    let devices: std::collections::BTreeMap<_, _> = listing.lines().filter_map(numbered).collect();
    match listing.trim().lines().next() {
        Some(line) if devices.is_empty() => Err(io::Error::other(format!("it said {line:?}"))),
        _ => Ok(devices.into_values().take(limits::GPUS as usize).collect()),
    }
}

fn narrow(all: &[Device], list: &str) -> Vec<Device> {
    let mut chosen = Vec::new();
    for entry in entries(list) {
        let matches = |device: &&Device| device.name == entry || device.uuid.starts_with(entry);
        let device = match all.iter().filter(matches).collect::<Vec<_>>()[..] {
            [device] => device.clone(),
            // The tool does not list the slices of a device.
            [] if entry.starts_with("MIG-") => Device { name: entry.into(), ..Default::default() },
            _ => break,
        };
        if !chosen.contains(&device) {
            chosen.push(device);
        }
    }
    chosen
}

/// The first nodes get one more each, so that no device is left idle.
fn split(mut devices: &[Device], nodes: usize) -> Vec<Gpus> {
    let share = |nodes_left: usize| {
        let own;
        (own, devices) = devices.split_at(devices.len().div_ceil(nodes_left));
        Gpus { devices: own.iter().map(|device| device.name.clone()).collect(), model: model(own) }
    };
    (1..=nodes).rev().map(share).collect()
}

/// A job that asks for a model must not get another, so a mixed node claims none.
fn model(devices: &[Device]) -> String {
    let first = devices.first().map_or("", |device| &device.model);
    match devices.iter().find(|device| device.model != first) {
        None => first.into(),
        Some(other) => {
            warn!(
                "the node names no GPU model, as it has both {first:?} and {:?}; to tell them \
                 apart, run an agent for each with its own {VISIBLE_VARIABLE}",
                other.model
            );
            String::new()
        }
    }
}

#[cfg(test)]
mod tests;
