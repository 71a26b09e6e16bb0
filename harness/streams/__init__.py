"""Cases and helpers of the records, upsampling, mixing, video and bootstrap suites."""
