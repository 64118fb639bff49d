//! A member trusts its folder only as far as it can check it.

mod damage;
mod fixtures;
mod full_disk;
