//! A person's own devices.

use twokey_core::{Empty, Problem, PushDevice, PushDeviceRef, PushDevices, PushSubscription};

use super::send;
use crate::{
    Caller, Engine, Error,
    model::{digest, error::conflict, push::StoredPushDevice, seal::Sealed},
};

const MOST_DEVICES: usize = 20;

impl Engine {
    pub async fn push_devices(&self, caller: Caller, _: Empty) -> Result<PushDevices, Error> {
        let governance = self.governance().await?;
        let sign_in = caller.person(&governance)?.sign_in()?;
        let mut own = self.0.store.reader().await?.push_devices().await?;
        own.retain(|stored| {
            stored.user_id == sign_in.user_id && stored.person(&governance).is_some()
        });
        own.sort_by_key(|stored| stored.device.id);
        Ok(PushDevices {
            server_key: send::public_key(self.settings())?,
            current: own
                .iter()
                .rfind(|stored| stored.sign_in_id == sign_in.id)
                .map(|stored| stored.device.id),
            devices: own.into_iter().map(|stored| stored.device).collect(),
        })
    }

    /// It takes the place of any that this browser was before, for this person or another.
    pub async fn add_push_device(
        &self,
        caller: Caller,
        subscription: PushSubscription,
    ) -> Result<PushDevice, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let sign_in = caller.person(&governance)?.sign_in()?;
                send::check(&subscription, tx.settings())?;
                let endpoint_digest = digest::of_secret(&subscription.endpoint.0);
                let mut others = 0;
                for stored in tx.read().push_devices().await? {
                    if stored.sign_in_id == sign_in.id || stored.person(&governance).is_none() {
                        tx.delete_push_device(&stored.endpoint_digest).await?;
                    } else if stored.user_id == sign_in.user_id && stored.endpoint_digest != endpoint_digest {
                        others += 1;
                    }
                }
                if others >= MOST_DEVICES {
                    return Err(conflict(format!("You can have push on at most {MOST_DEVICES} devices. Turn it off on one first.")).into());
                }
                let device = PushDevice {
                    id: digest::new_id(),
                    user_agent: sign_in.user_agent.clone(),
                    created_at: tx.now(),
                    last_sent_at: None,
                    error: None,
                };
                let stored = StoredPushDevice {
                    device,
                    endpoint_digest,
                    subscription: subscription.seal(tx.settings())?,
                    user_id: sign_in.user_id,
                    sign_in_id: sign_in.id,
                    epoch: sign_in.epoch,
                    told: tx.next_seq() - 1,
                    tries: 0,
                    next_try_at: tx.now(),
                };
                tx.save_push_device(&stored).await?;
                Ok(stored.device)
            })
        })
        .await
    }

    /// A browser that has a subscription says so when the console opens. Its device then belongs to
    /// this sign-in, or ends if it was another person's.
    pub async fn keep_push_device(
        &self,
        caller: Caller,
        subscription: PushSubscription,
    ) -> Result<Empty, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let sign_in = caller.person(&governance)?.sign_in()?;
                match tx.read().push_device(&digest::of_secret(&subscription.endpoint.0)).await? {
                    Some(stored) if stored.user_id != sign_in.user_id => {
                        tx.delete_push_device(&stored.endpoint_digest).await?;
                    }
                    Some(stored)
                        if (stored.sign_in_id, stored.epoch) != (sign_in.id, sign_in.epoch) =>
                    {
                        let kept = StoredPushDevice {
                            sign_in_id: sign_in.id,
                            epoch: sign_in.epoch,
                            ..stored
                        };
                        tx.save_push_device(&kept).await?;
                    }
                    _ => {}
                }
                Ok(Empty {})
            })
        })
        .await
    }

    /// For signing out. A sign-in that merely gives way to a new one leaves push on.
    pub async fn end_push_here(&self, caller: Caller) -> Result<(), Error> {
        let Some(sign_in) = caller.person(&*self.governance().await?)?.sign_in_id() else {
            return Ok(());
        };
        self.write(move |tx| Box::pin(async move { Ok(tx.delete_push_devices_of(sign_in).await?) }))
            .await
    }

    pub async fn remove_push_device(
        &self,
        caller: Caller,
        PushDeviceRef { id }: PushDeviceRef,
    ) -> Result<Empty, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let user_id = caller.person(&tx.governance())?.sign_in()?.user_id;
                let mut all = tx.read().push_devices().await?.into_iter();
                let own = all.find(|stored| stored.device.id == id && stored.user_id == user_id);
                tx.delete_push_device(
                    &own.ok_or_else(|| Problem::not_found("device"))?.endpoint_digest,
                )
                .await?;
                Ok(Empty {})
            })
        })
        .await
    }
}
