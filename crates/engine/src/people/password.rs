use std::{sync::Arc, time::Duration};

use argon2::{Argon2, PasswordHash, PasswordHasher, PasswordVerifier};
use tokio::sync::Semaphore;
use twokey_core::{ErrorCode, Password, Problem, Secret};

/// Each hash takes 19 MiB and a core, so a flood of sign-ins must queue.
const AT_ONCE: usize = 2;
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// Argon2id, away from the threads that serve requests.
pub struct Passwords(Arc<Semaphore>);

impl Default for Passwords {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(AT_ONCE)))
    }
}

impl Passwords {
    pub async fn hash(&self, password: Password) -> Result<String, Problem> {
        self.run(move || hash(&password.0)).await?.ok_or_else(busy)
    }

    /// Takes as long without a stored hash as with one, so timing does not tell which names exist.
    pub async fn verify(&self, guess: Secret, stored: Option<String>) -> Result<bool, Problem> {
        self.run(move || match stored {
            Some(stored) => PasswordHash::new(&stored).is_ok_and(|stored| {
                Argon2::default().verify_password(guess.0.as_bytes(), &stored).is_ok()
            }),
            None => {
                std::hint::black_box(hash(&guess.0));
                false
            }
        })
        .await
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Problem> {
        let permit = tokio::time::timeout(LONGEST_WAIT, self.0.clone().acquire_owned()).await;
        let permit = permit.map_err(|_| busy())?.map_err(|_| busy())?;
        // The permit goes with the work, which runs on even if the client hangs up.
        let done = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            work()
        });
        done.await.map_err(|_| busy())
    }
}

fn hash(password: &str) -> Option<String> {
    Some(Argon2::default().hash_password(password.as_bytes()).ok()?.to_string())
}

fn busy() -> Problem {
    ErrorCode::Unavailable
        .because("Too many passwords are being checked. Try again shortly.")
        .retry_after(5)
}
