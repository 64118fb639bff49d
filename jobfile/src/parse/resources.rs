//! Named quantities of resources.

use omega_proto::v1::Resources;

use super::{ParseError, count, cpu, gpu, memory};

/// Resources, from a list such as `cpu=4,memory=8Gi,gpu=2,licence=3`.
pub fn resources(text: &str) -> Result<Resources, ParseError> {
    let mut resources = Resources::default();
    for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
        let (name, quantity) = (item.split_once('=').filter(|(name, _)| !name.is_empty()))
            .ok_or_else(|| {
                ParseError::malformed(item, "a resource and its quantity, as in `cpu=4,memory=8Gi`")
            })?;
        set_resource(&mut resources, name.trim(), quantity)?;
    }
    Ok(resources)
}

/// Adds one resource, reading its quantity in the unit that its name calls for.
pub(crate) fn set_resource(
    resources: &mut Resources,
    name: &str,
    quantity: &str,
) -> Result<(), ParseError> {
    let earlier = match name {
        "cpu" => resources.cpu_millis.replace(cpu(quantity)?),
        "memory" => resources.memory_bytes.replace(memory(quantity)?),
        "gpu" => resources.gpu_millis.replace(gpu(quantity)?),
        _ => match built_in_resembling(name) {
            Some(nearest) => {
                return Err(ParseError::MisspeltResource { name: name.to_owned(), nearest });
            }
            None => resources.custom.insert(name.to_owned(), count(quantity)?),
        },
    };
    earlier.map_or(Ok(()), |_| Err(ParseError::RepeatedResource(name.to_owned())))
}

/// Edit distance is no guide for the short names: `tpu` and `npu` are real resources.
fn built_in_resembling(name: &str) -> Option<&'static str> {
    match name.to_ascii_lowercase().trim_end_matches('s') {
        "cpu" | "cup" | "cpuu" | "ncpu" | "vcpu" | "core" | "cpu_milli" => Some("cpu"),
        "gpu" | "gup" | "gpuu" | "ngpu" | "nvidia.com/gpu" | "gpu_milli" => Some("gpu"),
        "mem" | "ram" | "mem_mb" | "memory_mb" | "memory_byte" => Some("memory"),
        other => (strsim::osa_distance(other, "memory") <= 2).then_some("memory"),
    }
}
