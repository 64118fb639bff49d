//! The names in a trace, of users and GPU models, each stored once.

use std::{collections::HashMap, sync::Arc};

use omega_cell::limits::MAX_RULES;

use super::table::Row;
use crate::Error;

/// Numbers users from 1, as they appear.
#[derive(Default)]
pub(super) struct Users(HashMap<String, u32>);

impl Users {
    /// 0 for no name.
    pub(super) fn number(&mut self, name: &str) -> u32 {
        if name.is_empty() {
            return 0;
        }
        if let Some(&number) = self.0.get(name) {
            return number;
        }
        let number = self.0.len() as u32 + 1;
        self.0.insert(name.to_owned(), number);
        number
    }
}

/// Lists of GPU models.
#[derive(Default)]
pub(super) struct Models(HashMap<String, Arc<[String]>>);

impl Models {
    /// Reads a cell such as `T4|V100`. An empty one allows any model.
    pub(super) fn read(&mut self, row: &Row, column: &str) -> Result<Option<Arc<[String]>>, Error> {
        let text = row.text(column);
        if let Some(models) = self.0.get(text) {
            return Ok(Some(models.clone()));
        }
        let mut models: Vec<_> =
            text.split('|').map(model).filter(|name| !name.is_empty()).collect();
        models.sort();
        models.dedup();
        if models.len() > MAX_RULES {
            return Err(row.not(column, format!("at most {MAX_RULES} models")));
        }
        let stored = || self.0.entry(text.to_owned()).or_insert(models.as_slice().into()).clone();
        Ok((!models.is_empty()).then(stored))
    }
}

/// A model's name, in the one spelling by which pods and nodes are matched. Data frames write
/// `nan` for none.
pub(super) fn model(text: &str) -> String {
    let name = text.trim().to_uppercase();
    if name == "NAN" { String::new() } else { name }
}
