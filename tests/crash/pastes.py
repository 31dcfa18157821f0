"""One crash in each form that people paste, with what must be read from it."""

from tests.crash.samples import BANNER, tombstone

READ = "SIGSEGV in demo::Read < demo::Run"
APP = "/data/app/~~a==/com.example-b==/lib/arm64/libdemo.so"
BARE_FRAMES = f"""\
#00 pc 0000000000001110  {APP} (demo::Read(int*)+8)
#01 pc 0000000000001220  {APP} (demo::Run()+16)"""
FATAL = "Fatal signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x10 in tid 101 (w (1)), pid 100 (app)"  # noqa: E501

ASAN = """\
==77==ERROR: AddressSanitizer: heap-use-after-free on address 0x6020030 at pc 0x55b5 bp 0x7f sp 0x7f
READ of size 4 at 0x6020030 thread T1
    #0 0x55b571ca5300 in demo::Read(int volatile*, char const*) /src/a.cc:5:3
    #1 0x55b571ca5543 in demo::Run() (/opt/demo+0x2543) (BuildId: 0a1b)

0x6020030 is located 0 bytes inside of 16-byte region [0x6020030,0x6020040)
freed by thread T0 here:
    #0 0x7f5608eba038  (/lib/libasan.so.8+0xba038)
    #1 0x55b571ca5411 in main /src/a.cc:6

previously allocated by thread T0 here:
    #0 0x7f5608eb9628  (/lib/libasan.so.8+0xb9628)

Thread T1 created by T0 here:
    #0 0x7f5608eb9000 in pthread_create (/lib/libasan.so.8+0xb9000)
    #1 0x55b571ca5411 in main /src/a.cc:4

SUMMARY: AddressSanitizer: heap-use-after-free /src/a.cc:5 in demo::Read(int volatile*)"""

GDB = """\
Thread 2 "worker" received signal SIGSEGV, Segmentation fault.
[Switching to Thread 0x7ffff7a1d6c0 (LWP 12)]
0x000055555555521a in demo::Read (p=0x0) at a.cc:5
5\t  return *p;
(gdb) bt
#0  0x000055555555521a in demo::Read (p=0x0, s=0x5555 "a (b) at c:1") at a.cc:5
#1  0x0000555555555305 in demo::Run (this=0x7fff,
    n=<optimized out>)
   from /opt/libdemo.so
(gdb) up
#1  0x0000555555555305 in demo::Run (this=0x7fff) from /opt/libdemo.so
(gdb) thread apply all bt

Thread 2 (Thread 0x7ffff7a1d6c0 (LWP 12) "worker"):
#0  0x000055555555521a in demo::Read (p=0x0) at a.cc:5
#1  0x0000555555555305 in demo::Run (this=0x7fff) from /opt/libdemo.so

Thread 1 (Thread 0x7ffff7eb2740 (LWP 11) "demo"):
#0  0x00007ffff7aed545 in ?? () from /lib/libc.so.6
(gdb) c
Program terminated with signal SIGSEGV, Segmentation fault."""

VALGRIND = """\
==9== Invalid read of size 4
==9==    at 0x10921A: demo::Read(int*) (a.cc:5)
==9==  Address 0x4d6de30 is 0 bytes inside a block of size 16 free'd
==9==    at 0x484575B: operator delete[](void*) (in /usr/libexec/vgpreload_memcheck.so)
==9==  Block was alloc'd at
==9==    at 0x484320F: operator new[](unsigned long) (in /usr/libexec/vgpreload_memcheck.so)
==9==
==9== Process terminating with default action of signal 11 (SIGSEGV): dumping core
==9==  Access not within mapped region at address 0x0
==9==    at 0x10921A: demo::Read(int*) (a.cc:5)
==9==    by 0x109304: demo::Run() (in /opt/libdemo.so)
==9==
==9== 16 bytes in 1 blocks are definitely lost in loss record 1 of 1
==9==    at 0x484320F: malloc (vg_replace_malloc.c:381)"""

# Name -> text, signature, number of frames.
PASTES = {
    "tombstone": ("\n".join(tombstone()), "SIGSEGV in libkernel.so+0x1110", 2),
    "frames after a fatal signal": (f"{FATAL}\n{BARE_FRAMES}", READ, 2),
    "no registers": (
        f"signal 11 (SIGSEGV), code 1 (SEGV_MAPERR)\nAbort message: 'no'\n{BARE_FRAMES}",
        READ,
        2,
    ),
    "play console": (
        f"{BANNER}\npid: 0, tid: 0 >>> com.example <<<\n\nbacktrace:\n"
        f"  #00  pc 0x0000000000001110  /data/app/x/split.apk!libdemo.so (demo::Read(int*)+8)\n"
        f"  #00  pc 0x0000000000001220  /data/app/x/split.apk!libdemo.so (demo::Run()+16)",
        "Crash in demo::Read < demo::Run",
        2,
    ),
    "crashlytics": (
        "null pointer dereference: SIGSEGV  0x0000000000000220\n"
        "#00 pc 0x1110 libdemo.so (demo::Read(int*)) (BuildId: 0a1b)\n"
        "#01 pc 0x1220 libdemo.so (demo::Run()) (BuildId: 0a1b)\n"
        "#02 pc 0x7823c4 libart.so (BuildId: 4ccb)",
        READ,
        3,
    ),
    "crashlytics table": (
        "Crashed: Thread #1\nSIGSEGV 0x0000000000000000\n"
        "0  libdemo.so      0x7a00001110 demo::Read(int*) + 5 (a.cc:5)\n"
        "1  libdemo.so      0x7a00001220 demo::Run() + 9 (a.cc:9)\n"
        "2  libc.so         0x7b00000220 (Missing)\n\n"
        "Thread #2\n0  libc.so  0x7b00000100 (Missing)",
        READ,
        3,
    ),
    "bugly": (
        "SIGSEGV(SEGV_MAPERR)\n"
        f"1 #00 pc 00001110 {APP} (_ZN4demo4ReadEPi+8) [arm64-v8a::866a6e82]\n"
        f"2 #01 pc 00001220 {APP} (_ZN4demo3RunEv+16) [arm64-v8a::866a6e82]",
        READ,
        2,
    ),
    "old ndk-stack": (
        "********** Crash dump: **********\npid: 1, tid: 1, name: a  >>> a <<<\n"
        "signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0\n"
        f"Stack frame #00 pc 00001110  {APP}: Routine demo::Read(int*) at /src/a.cc:5\n"
        f"Stack frame #01 pc 00001220  {APP}: Routine demo::Run() at libgcc2.c:?",
        READ,
        2,
    ),
    "new ndk-stack": (
        "********** Crash dump: **********\nBuild fingerprint: 'x/y'\n"
        f"#00 0x0000000000001110 {APP}\nload\n/src/a.cc:2:8\ndemo::Read(int*)\n/src/a.cc:5:1\n"
        f"#01 0x0000000000001220 {APP} (demo::Run()+16)\n   ??\n   ??:0:0\nCrash dump is completed",
        "Crash in demo::Read < demo::Run",
        2,
    ),
    "asan": (ASAN, "heap-use-after-free in demo::Read < demo::Run", 2),
    "gdb": (GDB, READ, 2),
    "gdb with no signal": (
        "#0  demo::Read (p=0x0) at a.cc:5\n#1  0x0000555555555305 in demo::Run() () from /a.so",
        "Crash in demo::Read < demo::Run",
        2,
    ),
    "lldb": (
        "* thread #1, name = 'demo', stop reason = signal SIGSEGV: invalid address\n"
        "    frame #0: 0x00007ffff7bb3cbd libdemo.so`demo::Read(p=0x0) at a.cc:5:3\n(lldb) bt\n"
        "* thread #1, name = 'demo', stop reason = signal SIGSEGV: invalid address\n"
        "  * frame #0: 0x00007ffff7bb3cbd libdemo.so`demo::Read(p=0x0) at a.cc:5:3\n"
        "    frame #1: 0x00007ffff7bb3dbd libdemo.so`demo::Run() + 52",
        READ,
        2,
    ),
    "valgrind": (VALGRIND, READ, 2),
    "reporter": (
        "fault :\n    thread : 7 >>> Worker <<<\n    signal : SIGSEGV\nthreads :\n"
        "    6 :\n        0 : 00000010 /system/lib/libc.so (wait+4)\n"
        f"    7 :\n        crashed : true\n        0 : 00001110 {APP} (demo::Read(int*)+8)\n"
        f"        1 : |\n             00001220 {APP}\n             demo::Run() at libgcc2.c:?",
        READ,
        2,
    ),
}


def field(key, value):
    """A field of a protobuf message."""

    def varint(number):
        return (
            bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)
        )

    if isinstance(value, int):
        return varint(key << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(key << 3 | 2) + varint(len(data)) + data


def protobuf_tombstone(library):
    frame = field(1, 0x1110) + field(6, library)
    heap = field(3, 5) + field(4, frame) + field(5, 6) + field(6, frame)
    cause = field(1, "[GWP-ASan]: Use After Free") + field(2, field(3, heap))
    signal = field(1, 11) + field(2, "SIGSEGV") + field(4, "SEGV_MAPERR")
    signal += field(8, 1) + field(9, 16)
    thread = field(1, 101) + field(2, "worker") + field(4, frame) + field(4, field(6, "libc.so"))
    threads = field(16, field(1, 101) + field(2, thread)) + field(16, field(1, 102))
    return field(5, 100) + field(6, 101) + field(10, signal) + field(15, cause) + threads
