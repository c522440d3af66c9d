//! Seeded random numbers, and a permutation of ids that needs no table.

/// SplitMix64. Seeded with an id, it is also a hash, which lets a generator recompute a choice instead of storing it.
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut z = self.0;
        z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        self.next() % bound
    }

    /// True `percent` times in a hundred.
    pub fn chance(&mut self, percent: u64) -> bool {
        self.below(100) < percent
    }

    /// A number below `bound` that favours the small: the product of `factors` uniform fractions of it.
    pub fn popular(&mut self, bound: u64, factors: u32) -> u64 {
        (0..factors).fold(bound, |bound, _| 1 + self.below(bound)) - 1
    }

    /// One R-MAT edge (57/19/19/5) among `2^bits` nodes, whose ids are then shuffled.
    pub fn skewed_edge(&mut self, bits: u32) -> (u64, u64) {
        let (mut from, mut to) = (0, 0);
        for _ in 0..bits {
            let roll = self.below(100);
            from = from << 1 | u64::from(roll >= 76);
            to = to << 1 | u64::from((57..76).contains(&roll) || roll >= 95);
        }
        (shuffle(from, bits), shuffle(to, bits))
    }
}

/// A permutation of `0..2^bits` that keeps 0 in place.
pub fn shuffle(id: u64, bits: u32) -> u64 {
    let mask = (1 << bits) - 1;
    let id = id.wrapping_mul(0x9e37_79b1) & mask;
    (id ^ (id >> (bits / 2))).wrapping_mul(0x85eb_ca6b) & mask
}
