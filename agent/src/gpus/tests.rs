//! Finding and sharing GPUs, with a script in place of the tool.

use std::fs;

use super::*;

const FOUR: &str = "echo 'WARNING: infoROM is corrupted at gpu 0000:03:00.0'
echo '1, GPU-b1, NVIDIA A100'; echo '0, GPU-a1, NVIDIA A100'
echo '2, GPU-c1, Tesla T4'; echo '3, GPU-c2, Tesla T4'";
const AMPLE: Duration = Duration::from_secs(60);

/// What is found with a stand-in for the tool. A process of its own writes that, since a file that
/// this one has open for writing while another test forks cannot be run.
fn found_with(script: &str, patience: Duration, visible: Option<&str>) -> Vec<Device> {
    let folder = tempfile::tempdir().unwrap();
    let (draft, tool) = (folder.path().join("draft"), folder.path().join(TOOL));
    fs::write(&draft, format!("#!/bin/sh\n{script}\n")).unwrap();
    assert!(Command::new("install").arg(&draft).arg(&tool).status().unwrap().success());
    detect(&tool, patience, visible)
}

fn shares(devices: &[Device], nodes: usize) -> Vec<String> {
    let show = |gpus: Gpus| format!("{} {}", gpus.devices.join(","), gpus.model).trim().into();
    split(devices, nodes).into_iter().map(show).collect()
}

#[test]
fn nodes_split_the_devices_in_pci_order_and_name_only_a_model_that_all_have() {
    let devices = found_with(FOUR, AMPLE, None);
    assert_eq!(shares(&devices, 1), ["0,1,2,3"]);
    assert_eq!(shares(&devices, 2), ["0,1 NVIDIA A100", "2,3 Tesla T4"]);
    assert_eq!(shares(&devices, 3), ["0,1 NVIDIA A100", "2 Tesla T4", "3 Tesla T4"]);
    assert_eq!(shares(&devices[..1], 3), ["0 NVIDIA A100", "", ""]);
    assert!(shares(&devices, 0).is_empty());
}

#[test]
fn the_agent_keeps_within_its_own_visible_devices() {
    for (visible, expected) in [
        ("3, 2", "3,2 Tesla T4"),
        ("GPU-b,1", "1 NVIDIA A100"),
        ("0,GPU-c,1", "0 NVIDIA A100"),
        ("2,7,3", "2 Tesla T4"),
        ("MIG-x,MIG-y", "MIG-x,MIG-y"),
        ("", ""),
        ("-1,0", ""),
    ] {
        assert_eq!(shares(&found_with(FOUR, AMPLE, Some(visible)), 1), [expected], "{visible}");
    }
}

#[test]
fn a_tool_that_is_missing_fails_babbles_or_hangs_finds_nothing() {
    assert_eq!(detect(Path::new("/nowhere/nvidia-smi"), AMPLE, None), []);
    assert_eq!(found_with("echo '0, GPU-a, T4'; exit 9", AMPLE, None), []);
    assert_eq!(found_with("echo No devices were found", AMPLE, None), []);
    for script in ["exec sleep 30", "echo '0, GPU-a, T4'; exec sleep 30 >&-"] {
        assert_eq!(found_with(script, Duration::from_millis(100), None), []);
    }
}

#[test]
fn devices_that_were_declared_are_not_handed_out_twice() {
    assert_eq!(shares(&declared(4, None).unwrap(), 2), ["0,1", "2,3"]);
    assert_eq!(shares(&declared(2, Some("5,GPU-a,7")).unwrap(), 2), ["5", "GPU-a"]);
    assert!(matches!(declared(2, Some("5,5")), Err(Error::TooFewGpus { wanted: 2, visible: 1 })));
}

#[test]
fn a_task_is_told_the_machines_names_for_its_devices() {
    let told = |numbers: &[u32]| {
        let variables = variables(numbers, &["4".into(), "GPU-a".into(), "6".into()]);
        Vec::from_iter(variables.iter().map(|(name, value)| format!("{name}={value}"))).join(" ")
    };
    assert_eq!(told(&[1, 2]), "CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=GPU-a,6");
    assert_eq!(told(&[]), "CUDA_VISIBLE_DEVICES=");
}
