"""From counters and traces to ratios, causes and the limit that suffices. No I/O."""
