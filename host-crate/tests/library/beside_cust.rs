//! A program that uses cust itself.

use std::sync::Arc;

use breakeven::{Engine, Error, Placement, Tensor, input};
use cust::memory::{CopyDestination, DeviceBuffer, LockedBuffer, UnifiedBuffer};
use cust::prelude::{Event, EventFlags, Module, Stream, StreamFlags};

use crate::support::engine;

/// Calls into each part of cust, which is enough to need its symbols.
fn use_all_of_cust() -> cust::error::CudaResult<[u32; 3]> {
    let _context = cust::quick_init()?;
    let (stream, event) =
        (Stream::new(StreamFlags::NON_BLOCKING, Some(-1))?, Event::new(EventFlags::DEFAULT)?);
    let (locked, unified) = (LockedBuffer::new(&1_u32, 4)?, UnifiedBuffer::new(&2_u32, 4)?);
    let zeros = DeviceBuffer::<u32>::from_slice(&[0; 4])?;
    event.record(&stream)?;
    stream.add_callback(Box::new(|| ()))?;
    stream.synchronize()?;
    event.query()?;
    assert!(Module::from_file("no such file").is_err());
    Ok([locked[3], unified[3], zeros.as_host_vec()?[3]])
}

#[test]
fn it_links_and_its_errors_print_with_or_without_a_gpu() {
    let outcome = use_all_of_cust().map_err(|error| error.to_string());
    match Engine::devices() {
        Ok(_) => assert_eq!(outcome, Ok([1, 2, 0])),
        Err(Error::NoGpu(breakeven::NoGpu::NoDriver(_))) => {
            assert!(
                outcome.as_ref().is_err_and(|text| text.contains("not installed")),
                "{outcome:?}"
            );
        }
        Err(_) => assert!(outcome.is_err_and(|text| !text.is_empty())),
    }
}

#[test]
#[ignore = "needs a GPU"]
fn custs_memory_is_computed_on_and_freed_by_its_owner() {
    let _context = cust::quick_init().unwrap();
    let _stream = Stream::new(StreamFlags::NON_BLOCKING, Some(-1)).unwrap();
    let theirs = Arc::new(DeviceBuffer::from_slice(&Vec::from_iter(0..1001_u32)).unwrap());
    let (engine, address) = (engine(Placement::Auto), theirs.as_device_ptr().as_raw());

    // SAFETY: these are all but the first of the buffer's elements, which is read only after a wait.
    let mut ours = unsafe { engine.adopt::<u32>(address + 4, 1000, theirs.clone()) }.unwrap();
    assert_eq!(engine.sum(input(&ours)), Ok(500_500));
    engine.update(&mut ours, |x| x * 2).unwrap();
    engine.wait().unwrap();
    let mut seen = vec![0; 1001];
    theirs.copy_to(&mut seen).unwrap();
    assert!(seen.into_iter().eq((0..1001).map(|number| 2 * number)));

    let rows = Tensor::from(input(&ours)).reshape([250, 4]).max(1);
    assert!(engine.to_vec::<u32>(&rows).unwrap().into_iter().eq((1..=250).map(|row| 8 * row)));
    drop(rows);
    drop(ours);
    assert_eq!(Arc::strong_count(&theirs), 1);

    // SAFETY: it is refused before any use.
    let misaligned = unsafe { engine.adopt::<u32>(address + 2, 1, ()) };
    assert!(matches!(misaligned, Err(Error::Invalid(_))));
}
