//! How a field is refused, and the checks of fields that several kinds of spec have.

use omega_proto::v1::{Error, Reason, Resources};

use super::names::check_key;
use crate::limits::{MAX_QUANTITY, MAX_RULES};

/// Refuses a field as invalid unless a condition holds.
macro_rules! require {
    ($holds:expr, $field:expr, $($message:tt)+) => {
        if !$holds {
            return Err($crate::spec::invalid($field, format!($($message)+)));
        }
    };
}
pub(crate) use require;

pub(crate) fn invalid(field: impl std::fmt::Display, message: String) -> Error {
    Error::new(Reason::Invalid, message).within(field)
}

/// Refuses a field that passes a limit.
pub(crate) fn at_most<N: PartialOrd + std::fmt::Display>(
    field: &str,
    is: N,
    limit: N,
    unit: &str,
) -> Result<(), Error> {
    if is <= limit {
        return Ok(());
    }
    Err(Error::new(Reason::TooLarge, format!("{is} {unit} is over the limit of {limit}"))
        .within(field))
}

/// Checks each entry of a list of at most [`MAX_RULES`]. An error names the entry.
pub(super) fn each<T>(
    field: &str,
    items: &mut [T],
    check: impl FnMut(&mut T) -> Result<(), Error>,
) -> Result<(), Error> {
    each_up_to(MAX_RULES, field, items, check)
}

pub(super) fn each_up_to<T>(
    limit: usize,
    field: &str,
    items: &mut [T],
    mut check: impl FnMut(&mut T) -> Result<(), Error>,
) -> Result<(), Error> {
    at_most(field, items.len(), limit, "entries")?;
    (items.iter_mut().enumerate()).try_for_each(|(at, item)| {
        check(item).map_err(|error| error.within(format!("{field}[{at}]")))
    })
}

pub(super) fn check_port(field: &str, number: u32) -> Result<(), Error> {
    require!((1..=u16::MAX.into()).contains(&number), field, "{number} is not a port number");
    Ok(())
}

pub(super) fn check_command(field: &str, command: &[String]) -> Result<(), Error> {
    match command {
        [program, ..] if !program.is_empty() => {}
        _ => return Err(invalid(field, "give the program to run".into())),
    }
    require!(!command.iter().any(|word| word.contains('\0')), field, "a command cannot hold NUL");
    Ok(())
}

pub(super) fn check_path(field: &str, path: &str) -> Result<(), Error> {
    require!(
        path.starts_with('/') && !path.contains('\0'),
        field,
        "{path:?} is not an absolute path"
    );
    Ok(())
}

pub(super) fn check_resources(resources: &Resources) -> Result<(), Error> {
    at_most("cpu_millis", resources.cpu_millis(), MAX_QUANTITY, "milli-CPUs")?;
    at_most("memory_bytes", resources.memory_bytes(), MAX_QUANTITY, "bytes")?;
    at_most("gpu_millis", resources.gpu_millis(), MAX_QUANTITY, "milli-GPUs")?;
    at_most("custom", resources.custom.len(), MAX_RULES, "entries")?;
    for (name, &amount) in &resources.custom {
        let field = format!("custom.{name}");
        check_key(&field, name)?;
        let built_in = ["cpu", "memory", "gpu", "tasks"].contains(&name.as_str());
        require!(!built_in, field, "{name} cannot be the name of a custom resource");
        at_most(&field, amount, MAX_QUANTITY, "units")?;
    }
    Ok(())
}
