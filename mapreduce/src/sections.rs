//! An object of numbered sections: the splits of a plan, or the partitions of a map's output.
//!
//! The sections are followed by a table of their offsets, so a reader fetches its own section at a
//! cost that does not depend on how many others there are.

use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};

use crate::storage::{ObjectReader, ObjectWriter, Objects};

const OFFSET_BYTES: u64 = size_of::<u64>() as u64;

/// Describes a finished object. It is the manifest of a plan task and of a map task.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sections {
    object: String,
    table_offset: u64,
    pub(crate) count: u32,
    pub(crate) longest_record_bytes: usize,
}

impl Sections {
    pub(crate) fn read<'a>(
        &self,
        objects: &'a Objects,
        section: u32,
    ) -> io::Result<ObjectReader<'a>> {
        let entry = self.table_offset + u64::from(section) * OFFSET_BYTES;
        let mut table = objects.reader(&self.object, entry..entry + 2 * OFFSET_BYTES);
        let mut next_offset = || {
            let mut offset = [0; OFFSET_BYTES as usize];
            table.read_exact(&mut offset).map(|()| u64::from_le_bytes(offset))
        };
        Ok(objects.reader(&self.object, next_offset()?..next_offset()?))
    }
}

/// Writes the sections in order. Those that get no record are empty.
pub(crate) struct SectionWriter<'a> {
    object: String,
    writer: ObjectWriter<'a>,
    offsets: Vec<u64>,
    written_bytes: u64,
    longest_record_bytes: usize,
}

impl<'a> SectionWriter<'a> {
    pub(crate) fn new(objects: &'a Objects, object: String) -> Self {
        let writer = objects.writer(&object);
        Self { object, writer, offsets: Vec::new(), written_bytes: 0, longest_record_bytes: 0 }
    }

    pub(crate) fn append(&mut self, section: u32, record: &[u8]) -> io::Result<()> {
        self.advance_to(section);
        self.written_bytes += record.len() as u64;
        self.longest_record_bytes = self.longest_record_bytes.max(record.len());
        self.writer.write_all(record)
    }

    pub(crate) fn finish(mut self, count: u32) -> io::Result<Sections> {
        self.advance_to(count);
        for offset in &self.offsets {
            self.writer.write_all(&offset.to_le_bytes())?;
        }
        self.writer.finish()?;
        Ok(Sections {
            object: self.object,
            table_offset: self.written_bytes,
            count,
            longest_record_bytes: self.longest_record_bytes,
        })
    }

    fn advance_to(&mut self, section: u32) {
        debug_assert!(self.offsets.len() <= section as usize + 1, "sections are written in order");
        self.offsets.resize(section as usize + 1, self.written_bytes);
    }
}
