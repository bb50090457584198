//! Places where a test can make the real binary panic. An installed build holds none of this.

/// Panics the first time that it is reached, if `SLIMGUARD_TEST_PANIC` is `name`.
#[cfg(feature = "test-support")]
pub fn point(name: &str) {
    use std::sync::{LazyLock, atomic::AtomicBool, atomic::Ordering};
    static WANTED: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("SLIMGUARD_TEST_PANIC").ok());
    static FIRED: AtomicBool = AtomicBool::new(false);
    if WANTED.as_deref() == Some(name) && !FIRED.swap(true, Ordering::Relaxed) {
        panic!("a test asked for a panic in the {name}");
    }
}

#[cfg(not(feature = "test-support"))]
pub fn point(_: &str) {}
