/*
 * Keeps old probes out of new code. The kernel puts probes at their offsets in whatever an inode
 * holds, so they must be gone between a write in place and the next mapping of the file.
 *
 * A gate is a fanotify group that must permit each open of one file, with a mark that ignores those
 * opens. So it costs nothing, and no writer is refused or delayed. The kernel itself clears that
 * mark as the file is modified. From then on opens wait, until the gate is closed.
 */
#ifndef ATTACH_GATE_H
#define ATTACH_GATE_H

/*
 * A descriptor that becomes readable when the file is modified. It is never read, since the kernel
 * would refuse the open if that failed. A negative errno: -EAGAIN if the file is open for writing.
 */
int gate_open(const char *path);

#endif
