//! Kernels from PTX that Breakeven did not build. The `own-kernel` example tests those in Rust.

use breakeven::own::{Kernel, Shape};
use breakeven::{Engine, Error, Placement, Tensor};

use crate::support::{engine, random_bits};

/// `to[i] = factor * from[i] + 1` for `i < len`, laid out as nvcc writes it.
const PTX: &str = "
.version 7.0
.target sm_75
.address_size 64

	// .globl	_Z5scalePKjPjjj

.visible .entry _Z5scalePKjPjjj(
	.param .u64 from,
	.param .u64 to,
	.param .u32 factor,
	.param .u32 len
)
{
	.reg .pred 	%p<2>;
	.reg .b32 	%r<9>;
	.reg .b64 	%rd<4>;

	ld.param.u64 	%rd1, [from];
	ld.param.u64 	%rd2, [to];
	ld.param.u32 	%r1, [factor];
	ld.param.u32 	%r2, [len];
	mov.u32 	%r3, %ctaid.x;
	mov.u32 	%r4, %ntid.x;
	mov.u32 	%r5, %tid.x;
	mad.lo.s32 	%r6, %r3, %r4, %r5;
	setp.ge.u32 	%p1, %r6, %r2;
	@%p1 bra 	$L__end;
	mul.wide.u32 	%rd3, %r6, 4;
	add.s64 	%rd1, %rd1, %rd3;
	add.s64 	%rd2, %rd2, %rd3;
	ld.u32 	%r7, [%rd1];
	mad.lo.s32 	%r8, %r7, %r1, 1;
	st.u32 	[%rd2], %r8;
$L__end:
	ret;
}
";
const NAME: &str = "_Z5scalePKjPjjj";
const LEN: u32 = 100_001;

fn scale(engine: &Engine) -> (Kernel<(*const u32, *mut u32, u32, u32)>, Shape) {
    (engine.load_kernel(PTX, NAME).unwrap(), Shape::new(LEN.div_ceil(256) as usize, 256))
}

fn scaled(values: &[u32], factors: &[u32]) -> Vec<u32> {
    let step = |value: u32, factor: &u32| value.wrapping_mul(*factor).wrapping_add(1);
    values.iter().map(|&value| factors.iter().fold(value, step)).collect()
}

#[test]
fn a_wrong_signature_is_refused_without_a_gpu() {
    let engine = engine(Placement::Cpu);
    let too_few = engine.load_kernel::<(*const u32, *mut u32, u32)>(PTX, NAME).unwrap_err();
    let too_wide = engine.load_kernel::<(*const u32, *mut u32, u32, usize)>(PTX, NAME).unwrap_err();
    for error in [too_few, too_wide].map(|error| error.to_string()) {
        assert!(error.contains(NAME) && error.contains("[8, 8, 4, 4]"), "{error}");
    }
    let unmangled = engine.load_kernel::<()>(PTX, "scale").unwrap_err().to_string();
    assert!(unmangled.contains(&format!("it has [{NAME}]")), "{unmangled}");
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_takes_vectors_or_addresses_on_any_stream() {
    let (engine, values) = (engine(Placement::Gpu), random_bits::<u32>(1, LEN as usize));
    let ((kernel, shape), other) = (scale(&engine), engine.with_new_stream().unwrap());
    let (mut a, mut b) = (engine.upload(&values).unwrap(), engine.upload(&values).unwrap());
    // SAFETY: both have `LEN` elements.
    unsafe { kernel.launch(&engine, shape, (&a, &mut b, 3, LEN)) }.unwrap();
    let (from, to) = (b.device_address(&other).unwrap(), a.device_address_mut(&other).unwrap());
    // SAFETY: likewise.
    unsafe { kernel.launch(&other, shape, (from, to, 5, LEN)) }.unwrap();
    assert_eq!(engine.download(&a).unwrap(), scaled(&values, &[3, 5]));
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_takes_a_tensor_in_row_major_order() {
    let (engine, values) = (engine(Placement::Gpu), random_bits::<u32>(1, LEN as usize));
    let ((kernel, shape), mut output) = (scale(&engine), engine.upload(&values).unwrap());
    let x = Tensor::from_slice(&values, [11, LEN as usize / 11]).unwrap().flip(..) * 5 + 1;
    // SAFETY: both have `LEN` elements.
    unsafe {
        assert!(kernel.launch(&engine, shape, (&x.gt(0), &mut output, 3, LEN)).is_err());
        kernel.launch(&engine, shape, (&x, &mut output, 3, LEN)).unwrap();
    }
    let result = Tensor::from_device_vec(output, [LEN as usize]).unwrap().flip(0);
    assert_eq!(engine.to_vec::<u32>(&result).unwrap(), scaled(&values, &[5, 3]));
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_replays_on_what_its_arrays_hold_by_then() {
    let (engine, values) = (engine(Placement::Gpu), random_bits::<u32>(2, LEN as usize));
    let (kernel, shape) = scale(&engine);
    let zeros = || engine.upload(&vec![0; LEN as usize]).unwrap();
    let (mut data, mut scratch) = (zeros(), zeros());
    let graph = engine.capture(|graph| {
        graph.launch(&kernel, shape, (&data, &mut scratch, 3, LEN))?;
        graph.launch(&kernel, shape, (&scratch, &mut data, 5, LEN))
    });
    let mut graph = graph.unwrap();
    drop((kernel, scratch));
    engine.copy(&mut data, &values).unwrap();
    for stream in [engine.clone(), engine.with_new_stream().unwrap()] {
        // SAFETY: both arrays have `LEN` elements, and no other thread has them.
        unsafe { graph.replay(&stream) }.unwrap();
    }
    drop(graph);
    assert_eq!(engine.download(&data).unwrap(), scaled(&values, &[3, 5, 3, 5]));
    // SAFETY: it launches nothing.
    unsafe { engine.capture(|_| Ok(())).unwrap().replay(&engine) }.unwrap();
}

#[test]
#[ignore = "needs a GPU"]
fn bad_shapes_and_bad_ptx_name_the_kernel_and_spare_the_gpu() {
    let engine = engine(Placement::Gpu);
    let (kernel, fit) = scale(&engine);
    let (a, mut b) = (engine.upload(&[2]).unwrap(), engine.upload(&[0]).unwrap());
    let is_named = |error| matches!(error, Some(Error::Kernel { name, .. }) if name == NAME);
    let (empty, wide, long) = (Shape::new(0, 32), Shape::new(1, 2048), Shape::new(1 << 40, 32));
    for shape in [empty, wide, long, fit.with_shared_bytes(1 << 24)] {
        // SAFETY: both have one element.
        let launched = unsafe { kernel.launch(&engine, shape, (&a, &mut b, 3, 1)) };
        assert!(is_named(launched.err()), "{shape:?}");
        let captured = engine.capture(|graph| graph.launch(&kernel, shape, (&a, &mut b, 3, 1)));
        assert!(is_named(captured.err()), "{shape:?} in a graph");
    }
    let broken = PTX.replace("ret;", "return;");
    assert!(is_named(engine.load_kernel::<(u64, u64, u32, u32)>(&broken, NAME).err()));

    // SAFETY: both have one element.
    unsafe { kernel.launch(&engine, fit, (&a, &mut b, 3, 1)) }.unwrap();
    assert_eq!(engine.download(&b).unwrap(), [7]);
}
