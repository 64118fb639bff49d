//! A record that snapshots share until one of them changes it.

use std::{ops::Deref, sync::Arc};

/// Equal only to its own clones, so that two snapshots can be compared without reading records.
#[derive(Clone, Debug)]
pub(crate) struct Shared<T>(Arc<T>);

impl<T: Clone> Shared<T> {
    pub(crate) fn new(record: T) -> Self {
        Self(Arc::new(record))
    }

    pub(crate) fn edit(&mut self) -> &mut T {
        Arc::make_mut(&mut self.0)
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
