use std::cell::RefCell;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};

/// Seeded choices, which a shared reference can make.
pub struct Dice(RefCell<Xoshiro256PlusPlus>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(RefCell::new(Xoshiro256PlusPlus::seed_from_u64(seed)))
    }

    pub fn chance(&self, percent: u32) -> bool {
        let roll: u32 = self.0.borrow_mut().random_range(0..100);
        roll < percent
    }

    pub fn shuffled<T>(&self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut items = Vec::from_iter(items);
        items.shuffle(&mut *self.0.borrow_mut());
        items
    }

    pub fn any<T>(&self, items: impl IntoIterator<Item = T>) -> Option<T> {
        self.shuffled(items).pop()
    }

    pub fn pick<T>(&self, items: impl IntoIterator<Item = T>) -> T {
        self.any(items).unwrap()
    }
}
