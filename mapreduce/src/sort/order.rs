//! Finds a line's key and partition, and orders lines by them.

use std::cmp::Ordering;

use xxhash_rust::xxh3::xxh3_64;

/// What is worked out once for each line, so that most comparisons need not look at its bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Rank {
    pub(super) partition: u32,
    key_bytes: u32,
    /// The start of the key, padded with zeros.
    prefix: u64,
}

const PREFIX_BYTES: usize = size_of::<u64>();

impl Rank {
    /// The hash has a published definition, so every node and release agrees on the partition.
    pub(super) fn of(line: &[u8], partitions: u32) -> Self {
        let key = &line[..memchr::memchr2(b'\t', b'\n', line).unwrap_or(line.len())];
        let partition = if partitions == 1 { 0 } else { xxh3_64(key) % u64::from(partitions) };
        let mut prefix = [0; PREFIX_BYTES];
        let shared = key.len().min(PREFIX_BYTES);
        prefix[..shared].copy_from_slice(&key[..shared]);
        Self {
            partition: partition as u32,
            key_bytes: key.len() as u32,
            prefix: u64::from_be_bytes(prefix),
        }
    }

    /// Orders two lines. `lines` fetches them, and is called only if their ranks tie.
    pub(super) fn compare<'a>(
        self,
        other: Self,
        lines: impl FnOnce() -> (&'a [u8], &'a [u8]),
    ) -> Ordering {
        (self.partition, self.prefix).cmp(&(other.partition, other.prefix)).then_with(|| {
            let (ours, theirs) = lines();
            self.key_and_rest(ours).cmp(&other.key_and_rest(theirs))
        })
    }

    fn key_and_rest(self, line: &[u8]) -> (&[u8], &[u8]) {
        line[..line.len() - 1].split_at(self.key_bytes as usize)
    }
}
