"""Workstation tools: replay, train, compare, report and the demo."""

# Once it has freed a block this large, glibc keeps freed memory for reuse. Otherwise it hands each batch's
# arrays back to the kernel, and the page faults take up to a tenth of the time. The block is never touched.
bytes(30 << 20)
