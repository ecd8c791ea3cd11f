//! A kernel in Rust, with no crates and no C: Relu, in place of the reference's. To build it:
//!
//!     rustc --edition 2021 --crate-type cdylib -O -C strip=symbols plugin.rs -o relu_rust.so

mod abi;

use abi::{Call, Host, KernelDef, Manifest, Note, Status};
use std::mem::size_of;
use std::ptr::{null, null_mut};
use std::{panic, slice};

fn relu(x: &[f32], y: &mut [f32]) {
    for (y, &x) in y.iter_mut().zip(x) {
        *y = if x < 0.0 { 0.0 } else { x };
    }
}

/// The host passes dense, aligned tensors that are not empty and do not overlap, as slices need.
unsafe extern "C" fn run(call: *const Call) -> Status {
    let call = &*call;
    let (input, output) = (&**call.inputs, &**call.outputs);
    // A panic must not unwind into the host.
    let outcome = panic::catch_unwind(|| {
        relu(
            slice::from_raw_parts(input.data.cast(), input.count as usize),
            slice::from_raw_parts_mut(output.data.cast(), output.count as usize),
        )
    });
    match outcome {
        Ok(()) => abi::OK,
        Err(_) => ((*call.host).fail)(call.host, abi::FAILED, "it panicked\0".as_ptr().cast()),
    }
}

static KERNEL: KernelDef = KernelDef {
    size: size_of::<KernelDef>() as u32,
    flags: 0,
    op: "Relu\0".as_ptr().cast(),
    backend: "reference\0".as_ptr().cast(),
    name: null(),
    priority: 100,
    revision: 0,
    types: [abi::FLOAT32, 0].as_ptr(),
    prepare: None,
    run: Some(run),
    destroy: None,
    data: null_mut(),
};

static MANIFEST: Manifest = Manifest {
    size: size_of::<Manifest>() as u32,
    flags: 0,
    name: "relu_rust\0".as_ptr().cast(),
    version: "1.0\0".as_ptr().cast(),
    ops: null(),
    backends: null(),
    kernels: &KERNEL,
    flag_defs: null(),
    op_count: 0,
    backend_count: 0,
    kernel_count: 1,
    flag_count: 0,
    parts: null(),
    tracker_hook: null(),
    start: null(),
    stop: null(),
};

#[used]
#[link_section = ".note.tenon"]
static NOTE: Note<35> = Note::new(*b"name=relu_rust\0version=1.0\0abi=1.0\0");

#[no_mangle]
pub extern "C" fn tn_plugin_entry(_host: *const Host) -> *const Manifest {
    &MANIFEST
}
