//! The defaults and checks of what a task imports from configs and secrets.

use omega_proto::v1::{ConfigKind, Error, Import, JobSpec, TaskSpec, import::To};

use super::{
    at_most, check_label, check_name, config::check_data_key, containers::complete_inner_path,
    fields::each_up_to, require, task::check_variable,
};
use crate::limits::{MAX_IMPORT_PATH_BYTES, MAX_IMPORTS};

/// Where in a task an import is declared.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    process: Option<usize>,
    at: usize,
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(process) = self.process {
            write!(f, "processes[{process}].")?;
        }
        write!(f, "imports[{}]", self.at)
    }
}

/// The imports of a job's task, and then those of its processes.
pub(crate) fn all(spec: &JobSpec) -> impl Iterator<Item = (Place, &Import)> {
    spec.task.iter().flat_map(of_task)
}

fn of_task(task: &TaskSpec) -> impl Iterator<Item = (Place, &Import)> {
    let processes = task.processes.iter().enumerate().map(|(at, it)| (Some(at), &it.imports));
    [(None, &task.imports)].into_iter().chain(processes).flat_map(|(process, imports)| {
        imports.iter().enumerate().map(move |(at, import)| (Place { process, at }, import))
    })
}

pub(super) fn complete_imports(imports: &mut [Import], is_contained: bool) -> Result<(), Error> {
    each_up_to(MAX_IMPORTS, "imports", imports, |import| complete_import(import, is_contained))
}

fn complete_import(import: &mut Import, is_contained: bool) -> Result<(), Error> {
    require!(ConfigKind::try_from(import.kind).is_ok(), "kind", "this kind is not known");
    if import.kind() == ConfigKind::Unspecified {
        import.set_kind(ConfigKind::Config);
    }
    check_name("name", &import.name)?;
    if !import.key.is_empty() {
        check_data_key("key", &import.key)?;
    }
    import.to.take_if(|to| [To::Variable(String::new()), To::RegistryLogin(false)].contains(to));
    let (is_secret, has_volume) = (import.kind() == ConfigKind::Secret, !import.volume.is_empty());
    let only = "this is only for containers; give the job an image";
    require!(is_contained || !has_volume, "volume", "{only}");
    match &mut import.to {
        Some(To::Path(path)) => {
            if has_volume {
                check_label("volume", &import.volume)?;
            }
            if is_contained && !has_volume && path.starts_with('/') {
                complete_inner_path("path", path)?;
            } else if !(has_volume && path == "." && import.key.is_empty()) {
                check_relative("path", path)?;
            }
            // Nobody outside the task can reach a container's files, and its user is not known yet.
            let default = if is_secret && !is_contained { 0o600 } else { 0o644 };
            let mode = *import.mode.get_or_insert(default);
            require!(
                mode <= 0o777,
                "mode",
                "{mode:#o} is more than permission bits; use 0 to 0o777"
            );
            return Ok(());
        }
        Some(To::RegistryLogin(_)) => {
            require!(is_contained, "registry_login", "{only}");
            require!(
                is_secret && import.key.is_empty(),
                "registry_login",
                "a login is a whole secret"
            );
        }
        Some(To::Variable(name)) => check_variable("variable", name)?,
        None if import.key.is_empty() => {}
        None => check_variable("key", &import.key)?,
    }
    require!(!has_volume, "volume", "this is only for an import with a path");
    require!(import.mode.is_none(), "mode", "this is only for an import with a path");
    Ok(())
}

pub(super) fn check_relative(field: &str, path: &str) -> Result<(), Error> {
    at_most(field, path.len(), MAX_IMPORT_PATH_BYTES, "bytes")?;
    let is_name = |part: &str| !matches!(part, "" | "." | "..") && part.len() <= 255;
    require!(
        path.split('/').all(is_name) && !path.contains('\0'),
        field,
        "{path:?} is not a path within the task's folder: give one such as conf/app.ini, with no '/' at \
         either end and no part that is empty, '.', '..' or over 255 bytes"
    );
    Ok(())
}

/// Refuses a file where another import needs a folder. Files that meet are fine: the later wins.
pub(super) fn check_paths_apart(task: &TaskSpec) -> Result<(), Error> {
    at_most("imports", of_task(task).count(), MAX_IMPORTS, "imports in all")?;
    let paths = || {
        of_task(task).filter_map(|(place, import)| match &import.to {
            Some(To::Path(path)) => {
                Some((place, &import.volume, path.as_str(), import.key.is_empty()))
            }
            _ => None,
        })
    };
    for (file_place, volume, file, _) in paths().filter(|&(.., is_folder)| !is_folder) {
        for (place, _, path, is_folder) in paths().filter(|other| other.1 == volume) {
            let rest = path.strip_prefix(file);
            require!(
                !rest.is_some_and(|rest| rest.starts_with('/') || (rest.is_empty() && is_folder)),
                format!("{place}.path"),
                "this needs a folder {file}, where {file_place} puts a file"
            );
        }
    }
    Ok(())
}
