//! The defaults and checks of a node's spec.

use omega_proto::v1::{Error, HostAccess, NodeSpec};
use prost::Message;

use super::{at_most, check_name, fields::check_resources, labels::check_labels, require};
use crate::{limits::*, resources::WHOLE_GPU};

const DEFAULT_MAX_TASKS: u32 = 1000;

/// Fills in a node's defaults and checks it. An error names the field at fault.
pub fn complete_node(mut spec: NodeSpec) -> Result<NodeSpec, Error> {
    at_most("labels", spec.encoded_len(), MAX_NODE_BYTES, "bytes of spec")?;
    check_name("name", &spec.name)?;
    check_labels("labels", &spec.labels)?;
    check_labels("taints", &spec.taints)?;
    if spec.max_tasks == 0 {
        spec.max_tasks = DEFAULT_MAX_TASKS;
    }
    at_most("max_tasks", spec.max_tasks, MAX_TASKS_PER_NODE, "tasks")?;

    if let Some(driver) = &spec.containers {
        let known = driver.allows().filter(|&it| it != HostAccess::Unspecified).count();
        require!(known == driver.allows.len(), "containers.allows", "this access is not known");
    }

    let capacity = spec.capacity.get_or_insert_default();
    check_resources(capacity).map_err(|error| error.within("capacity"))?;
    require!(
        capacity.gpu_millis().is_multiple_of(WHOLE_GPU),
        "capacity.gpu_millis",
        "a node has whole GPUs"
    );
    at_most("capacity.gpu_millis", capacity.gpu_millis() / WHOLE_GPU, MAX_GPUS, "GPUs")?;
    Ok(spec)
}
