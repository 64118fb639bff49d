//! The order in which pods arrive, stretched or cut to a demand.

use rand::{
    Rng,
    seq::{IndexedRandom, SliceRandom},
};

use crate::{Error, limits::MAX_PACKED_PODS, workload::Pod};

/// Shuffles the pods, and then drops some or adds random repeats: as many as ask for no more than
/// an amount of GPU together.
pub(super) fn arrivals<'a>(
    pods: &'a [Pod],
    gpu_millis: u64,
    rng: &mut impl Rng,
) -> Result<Vec<&'a Pod>, Error> {
    let mut shuffled: Vec<_> = pods.iter().collect();
    shuffled.shuffle(rng);
    let repeats = std::iter::from_fn(|| pods.choose(rng));
    let mut asked = 0u64;
    let within_demand = shuffled.into_iter().chain(repeats).take_while(|pod| {
        asked = asked.saturating_add(pod.needs.gpu_millis);
        asked <= gpu_millis
    });
    let arrivals: Vec<_> = within_demand.take(MAX_PACKED_PODS + 1).collect();
    if arrivals.len() > MAX_PACKED_PODS {
        return Err(Error::Invalid(format!(
            "that demand takes more than {MAX_PACKED_PODS} pods; lower --demand or list fewer nodes"
        )));
    }
    Ok(arrivals)
}
