//! Security contexts. A restriction that cannot be kept is a hazard.

use super::part::Part;
use crate::{Error, yaml::Draft};

const UNCONFINED: &str = "the container gets only the engine's usual confinement";

/// A container's own settings win over its pod's.
pub(super) fn add(process: &mut Draft, container: &Part, pod: &Part) -> Result<(), Error> {
    let (own, shared) = (container.section("securityContext")?, pod.section("securityContext")?);
    let number =
        |key| Ok::<_, Error>(own.number(key)?.or(shared.number(key)?).map(|it| it.to_string()));
    let user = number("runAsUser")?.unwrap_or_default()
        + &number("runAsGroup")?.map(|group| format!(":{group}")).unwrap_or_default();
    if !user.is_empty() {
        process.say("user", user);
    }
    process.list(
        "groups",
        shared.copies("supplementalGroups")?.into_iter().chain(shared.copy("fsGroup")?),
    );
    process.flag(
        "non_root",
        own.boolean("runAsNonRoot")?.or(shared.boolean("runAsNonRoot")?) == Some(true),
    );
    process.flag("read_only", own.is("readOnlyRootFilesystem")?);
    process.flag("no_new_privileges", own.boolean("allowPrivilegeEscalation")? == Some(false));
    process.flag("privileged", own.is("privileged")?);
    let capabilities = own.section("capabilities")?;
    let mut draft = capabilities.draft();
    for key in ["add", "drop"] {
        draft.list(key, capabilities.copies(key)?);
    }
    process.set("capabilities", draft);
    own.only("procMount", &["Default"])?;
    note_profiles(&own)
}

pub(super) fn note_pod(pod: &Part) -> Result<(), Error> {
    if let Some(class) = pod.get("runtimeClassName")? {
        // These add no confinement, and a task with GPUs gets NVIDIA's hooks anyway.
        let is_plain = ["nvidia", "runc", "crun"].contains(&class.text()?.as_str());
        if is_plain { class.ignore() } else { class.endangers(UNCONFINED) }
    }
    if pod.boolean("hostUsers")? == Some(false) {
        pod.need("hostUsers")?.endangers("root in the container is root on the node");
    }
    note_profiles(&pod.section("securityContext")?)
}

/// Before there were fields for profiles, annotations named them.
pub(super) fn note_annotations(template: &Part) -> Result<(), Error> {
    for (key, profile) in template.section("metadata")?.map("annotations")? {
        let is_profile =
            ["apparmor.security.", "seccomp.security."].iter().any(|it| key.contains(it));
        if is_profile && profile.text()?.starts_with("localhost/") {
            profile.endangers(UNCONFINED);
        }
    }
    Ok(())
}

fn note_profiles(context: &Part) -> Result<(), Error> {
    for key in ["seccompProfile", "appArmorProfile"] {
        let profile = context.section(key)?;
        match profile.text_of("type")?.as_deref() {
            None | Some("RuntimeDefault") => {}
            Some("Unconfined") => profile.ignore(),
            Some(_) => profile.endangers(UNCONFINED),
        }
    }
    if !context.map("seLinuxOptions")?.is_empty() {
        context.need("seLinuxOptions")?.endangers(UNCONFINED);
    }
    Ok(())
}
