//! Reads the lists that `-o json` prints.

use serde_json::Value;

pub(crate) trait Rows {
    fn rows(&self) -> &[Value];

    /// One key of each row, as a list.
    #[track_caller]
    fn column(&self, key: &str) -> Value {
        self.rows().iter().map(|row| row[key].clone()).collect()
    }

    /// The first row with a value at a key.
    #[track_caller]
    fn row(&self, key: &str, value: &str) -> &Value {
        let found = self.rows().iter().find(|row| row[key] == value);
        found.unwrap_or_else(|| panic!("no row has {key} {value:?}: {:?}", self.rows()))
    }

    #[track_caller]
    fn sum(&self, key: &str) -> u64 {
        self.rows().iter().map(|row| row[key].as_u64().unwrap()).sum()
    }
}

impl Rows for Value {
    #[track_caller]
    fn rows(&self) -> &[Value] {
        self.as_array().unwrap_or_else(|| panic!("this is not a list: {self}"))
    }
}
