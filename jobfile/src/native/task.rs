//! Reads what each task of a job runs and needs.

use omega_proto::v1::{JobType, Limits, Port, Resources, TaskSpec};

use super::{
    Reader,
    imports::plain_env,
    record::{Record, parsed, unless_empty},
};
use crate::{
    Error, Problem,
    parse::{count, cpu, duration_ms, memory, set_resource, small_count},
    yaml::{Field, Value},
};

impl Reader<'_> {
    pub(super) fn task(&self, job: &Record, job_type: JobType) -> Result<TaskSpec, Error> {
        let workdir = match job.optional("workdir", |field| self.path(field))? {
            None if job_type == JobType::Mapreduce => {
                self.file.folder.path(".").map_err(|problem| job.error(problem))?
            }
            workdir => workdir.unwrap_or_default(),
        };
        Ok(TaskSpec {
            command: job.get("command", |field| self.command(field))?,
            env: plain_env(job)?,
            workdir,
            resources: job.optional("resources", |field| resources(&self.settings(field)?))?,
            limits: job.optional("limits", |field| self.task_limits(field))?,
            ports: job.get("ports", ports)?,
            stop_grace_ms: job.optional("stop_grace", parsed(duration_ms))?,
            stop_delay_ms: job.optional("stop_delay", parsed(duration_ms))?,
            health: unless_empty(self.health(job)?),
            imports: self.imports(job)?,
            processes: self.processes(job)?,
        })
    }

    fn task_limits(&self, field: &Field) -> Result<Limits, Error> {
        let limits = self.record(field, &["cpu", "memory", "processes"])?;
        Ok(Limits {
            cpu_millis: limits.optional("cpu", parsed(cpu))?,
            memory_bytes: limits.optional("memory", parsed(memory))?,
            processes: limits.optional("processes", parsed(count))?,
        })
    }

    /// A list is executed directly, and a string goes to the shell.
    pub(super) fn command(&self, field: &Field) -> Result<Vec<String>, Error> {
        if !matches!(field.value(), Value::List(_)) {
            return Ok(vec!["sh".into(), "-c".into(), field.filled_text()?]);
        }
        let mut words = field.each(Field::text)?;
        if let Some(program) =
            words.first_mut().filter(|word| word.starts_with("./") || word.starts_with("../"))
        {
            *program = self.file.folder.path(program).map_err(|problem| field.error(problem))?;
        }
        Ok(words)
    }
}

pub(super) fn resources(entries: &[(&str, Field)]) -> Result<Resources, Error> {
    let mut resources = Resources::default();
    for (name, field) in entries {
        if matches!(field.value(), Value::Map(_)) {
            return Err(field.not("a quantity, as in `{cpu: 250m, memory: 128Mi}`"));
        }
        field.parse(|quantity| set_resource(&mut resources, name, quantity))?;
    }
    Ok(resources)
}

/// `[http]` lets the cell pick the number, `{http: 8080}` fixes it, and a list may mix the two.
fn ports(field: &Field) -> Result<Vec<Port>, Error> {
    let mut ports = Vec::new();
    for item in field.items() {
        if matches!(item.value(), Value::Map(_)) {
            for (name, number) in item.entries()? {
                ports.push(Port { name: name.to_owned(), number: number.parse(small_count)? });
            }
        } else {
            ports.push(Port { name: port_name(&item)?, number: 0 });
        }
    }
    Ok(ports)
}

/// `ports: [8080]` would otherwise be a port named 8080, with some other number.
fn port_name(field: &Field) -> Result<String, Error> {
    let name = field.filled_text()?;
    if name.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(field.error(Problem::UnnamedPort(name)));
    }
    Ok(name)
}
