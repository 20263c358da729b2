// SPDX-License-Identifier: MIT
//! The span probes of gcbpf.h, emitted from Rust on x86-64 with no C code and no crate.
//!
//!     rustc -O probes.rs && sudo gcbpf -- ./probes

/// A nop, and a SystemTap note that gives its address and the registers of its arguments.
macro_rules! probe {
    ($name:literal, $arguments:literal $(, $value:expr)*) => {
        unsafe {
            std::arch::asm!(
                "990: nop",
                ".pushsection .note.stapsdt, \"\", \"note\"",
                ".balign 4",
                ".4byte 8, 992f-991f, 3",
                ".asciz \"stapsdt\"",
                "991: .8byte 990b, 0, 0",
                concat!(".asciz \"gcbpf\", \"", $name, "\", \"", $arguments, "\""),
                "992: .balign 4",
                ".popsection",
                $(in(reg) $value,)*
                options(att_syntax, readonly, nostack, preserves_flags),
            )
        }
    };
}

/// Names are C strings, so they need their NUL.
macro_rules! name {
    ($text:literal) => {
        concat!($text, "\0").as_ptr()
    };
}

fn main() {
    let mut heap: Vec<Vec<u64>> = Vec::new();
    for round in 0..10 {
        heap.extend((0..1000).map(|i| vec![round + i; 4]));
        probe!("gc_begin", "8@{} 8@{}", name!("retain"), name!("round"));
        probe!("phase_begin", "8@{}", name!("sweep"));
        let before = heap.len();
        heap.retain(|object| object[0] % 10 == 0);
        probe!("phase_end", "");
        let collected = before - heap.len();
        probe!("count", "8@{} 8@{}", name!("collected"), collected);
        probe!("gc_end", "");
    }
    println!("collected={}", 10 * 1000 - heap.len());
}
