//! What this plugin uses of <tenon/abi.h>. Structs only grow at the end, so those that come from
//! the host are declared only as far as they are read.
#![allow(dead_code)]

use std::os::raw::{c_char, c_void};

pub type Status = i32;
pub const OK: Status = 0;
pub const FAILED: Status = 12;

/// DLPack's code, bits and lanes.
pub const FLOAT32: u32 = 2 | 32 << 8 | 1 << 16;

#[repr(C)]
pub struct Host {
    pub size: u32,
    pub abi_major: u16,
    pub abi_minor: u16,
    pub get_table: *const c_void,
    pub fail: unsafe extern "C" fn(*const Host, Status, *const c_char) -> Status,
}

#[repr(C)]
pub struct View {
    pub size: u32,
    pub flags: u32,
    pub dtype: u32,
    pub rank: u32,
    pub shape: *const i64,
    pub strides: *const i64,
    pub count: i64,
    pub data: *mut c_void,
}

#[repr(C)]
pub struct Call {
    pub size: u32,
    pub threads: u32,
    pub host: *const Host,
    pub plugin_state: *mut c_void,
    pub backend_state: *mut c_void,
    pub device_state: *mut c_void,
    pub stream: *mut c_void,
    pub data: *mut c_void,
    pub state: *mut c_void,
    pub op: *const c_char,
    pub inputs: *const *const View,
    pub outputs: *const *const View,
}

#[repr(C)]
pub struct KernelDef {
    pub size: u32,
    pub flags: u32,
    pub op: *const c_char,
    pub backend: *const c_char,
    pub name: *const c_char,
    pub priority: i32,
    pub revision: u32,
    pub types: *const u32,
    pub prepare: Option<unsafe extern "C" fn(*mut Call) -> Status>,
    pub run: Option<unsafe extern "C" fn(*const Call) -> Status>,
    pub destroy: Option<unsafe extern "C" fn(*const Call)>,
    pub data: *mut c_void,
}

#[repr(C)]
pub struct Manifest {
    pub size: u32,
    pub flags: u32,
    pub name: *const c_char,
    pub version: *const c_char,
    pub ops: *const c_void,
    pub backends: *const c_void,
    pub kernels: *const KernelDef,
    pub flag_defs: *const c_void,
    pub op_count: u32,
    pub backend_count: u32,
    pub kernel_count: u32,
    pub flag_count: u32,
    pub parts: *const c_void,
    pub tracker_hook: *const c_void,
    pub start: *const c_void,
    pub stop: *const c_void,
}

// SAFETY: they are never written, and point only at constants.
unsafe impl Sync for KernelDef {}
unsafe impl Sync for Manifest {}

/// An ELF note. Its description is "key=value" strings, each ended by a NUL.
#[repr(C)]
pub struct Note<const N: usize> {
    owner_size: u32,
    description_size: u32,
    kind: u32,
    owner: [u8; 8],
    description: [u8; N],
}

impl<const N: usize> Note<N> {
    pub const fn new(description: [u8; N]) -> Self {
        Note {
            owner_size: 6,
            description_size: N as u32,
            kind: 1,
            owner: *b"Tenon\0\0\0",
            description,
        }
    }
}
