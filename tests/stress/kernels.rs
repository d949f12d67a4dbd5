//! More distinct kernels than a device keeps.

use warpsafe::{Result, prelude::*};

use crate::{assert_flat, devices, is_long, resident};

#[kernel]
fn add(_t: Thread, total: &mut [u64], Const(amount): Const<u64>) {
    total[0] += amount;
}

#[test]
fn distinct_kernels_do_not_grow_the_cache() -> Result<()> {
    let (kernels, one) = (if is_long() { 10_000 } else { 1100 }, Grid::new(1, 1));
    for device in devices() {
        let (mut total, mut marks) = (device.zeros(1)?, Vec::new());
        for amount in 1..=kernels {
            add(&mut total, Const(amount)).launch(&device, one)?;
            // One that is in use stays, however many others come and go.
            add(&mut total, Const(0)).launch(&device, one)?;
            assert!(device.usage().programs <= 1024);
            marks.extend((amount % 2000 == 0).then(resident));
        }
        assert_eq!(device.usage().compilations, kernels + 1);

        add(&mut total, Const(1)).launch(&device, one)?;
        assert_eq!(device.usage().compilations, kernels + 2);
        assert_eq!(total.get(0)?, kernels * (kernels + 1) / 2 + 1);
        assert_flat(&format!("{device:?}: {kernels} kernels"), &marks);
    }
    Ok(())
}
