//! A hint to the cache, with which the misses of a batch overlap.

/// Starts loading the cache line of an item, which need not exist.
#[inline(always)]
pub fn prefetch<T>(items: &[T], position: usize) {
    prefetch_at(items.as_ptr().wrapping_add(position));
}

/// Starts loading the cache line at an address, which need not be valid.
#[inline(always)]
pub fn prefetch_at<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch cannot fault, whatever the address, and every x86-64 has the instruction.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch cannot fault, whatever the address.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
