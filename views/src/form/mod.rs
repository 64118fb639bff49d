//! The two forms of a result: text for people, and JSON for programs.

mod table;
mod text;

use serde_json::Value;
pub use table::{Row, fields, grid, section, table};
pub use text::*;

/// Something that `-o json` and the HTTP API can give.
pub trait Json {
    fn json(&self) -> Value;
}

impl Json for Value {
    fn json(&self) -> Value {
        self.clone()
    }
}

impl<T: Json> Json for Option<T> {
    fn json(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::json)
    }
}

impl<T: Json> Json for Vec<T> {
    fn json(&self) -> Value {
        self.iter().map(T::json).collect()
    }
}
