"""Thresholds that affect only speed and memory.

Changing one changes no result, apart from the rounding of floating-point sums whose terms are
added in another order. A constant that selects a statistical method does not belong here.
Read each as `tuning.NAME` at call time, so that a test or a benchmark can patch it.
"""

# Chunks and threads

# Threads. Each holds a block's temporaries, and memory bandwidth saturates before the cores do.
MAX_THREADS = 8
# Values per chunk of a threaded pass, so that the chunk's temporaries stay in the CPU cache.
CHUNK_VALUES = 1 << 18
# Chunks. Processing fewer takes less time than waking the worker threads.
MIN_PARALLEL_CHUNKS = 4
# Values per item. On fewer, threads spend more time waiting for the GIL than they save.
MIN_PARALLEL_ITEM_VALUES = 1 << 16
# Indices from which a histogram is faster through scipy.sparse than through np.bincount.
MIN_SPARSE_HISTOGRAM_VALUES = 1 << 16
# Values per tile of a transpose, so that its source and destination both fit in the CPU cache.
TRANSPOSE_TILE_VALUES = 1 << 15
# Values per thread task of a transpose, enough to amortise the cost of scheduling the task.
TRANSPOSE_TASK_VALUES = 1 << 19

# Blocks

# Values per block: enough to amortise numpy's cost per call, and few enough to stay in cache.
BLOCK_VALUES = 1 << 19
# Values per sort. Sorting allocates several times the memory of its input.
MAX_SORT_VALUES = 1 << 17
# Values. Binning a feature of any length allocates as much as sorting this many values.
FEATURE_OVERHEAD_VALUES = 200

# Ranking

# Cells over all K, at most 255. Up to here, one comparison per edge is faster than an argsort.
MAX_COMPARISON_CELLS = 25
# Rows. On fewer, a full sort is faster than fitting and filling the buckets.
MIN_BUCKETING_ROWS = 20_000
# Rows per cell at the largest K. On fewer, too many buckets contain an edge and need sorting.
MIN_BUCKETING_ROWS_PER_CELL = 1500
# Mean rows per bucket. With fewer, passes over the buckets cost as much as those over the rows.
MIN_ROWS_PER_BUCKET = 16
# Fraction of a block's values. If the buckets leave more to sort, a full sort is faster.
MAX_SORTED_FRACTION = 0.5
# Fraction of a block's values. If more would be sorted, a pass to find constant buckets pays off.
MIN_TIE_CHECK_FRACTION = 0.125
# Rows sampled to fit a bucket mapper: enough to show skew and frequent values at negligible cost.
BUCKET_SAMPLE_ROWS = 512
# Occurrences in that sample from which a value gets its own bucket, which then needs no sorting.
MIN_FREQUENT_VALUE_COUNT = 6
# Multiple of the uniform density. Above this mean window density, sorting the dense buckets
# costs more than a log transform.
MAX_DENSITY_RATIO = 10
# Log transforms per bucket mapper. Each costs one more pass over the values.
MAX_LOG_TRANSFORMS = 6

# Counting

# Rows from which the first binning covers every preset K. On fewer, that would slow the first
# result, so it waits until a second K is requested.
MIN_ROWS_FOR_EAGER_PRESETS = 500_000
# Rows. On fewer, a grid for every preset K costs more than sorting again for another K.
MIN_ROWS_FOR_PRESETS = 30_000
# Stored values of a column per class, and in total, from which its grid covers every preset K.
# The fine table has about 200 cells, and should stay smaller than the column.
MIN_VALUES_PER_CLASS_FOR_PRESETS = 200
MIN_STORED_VALUES_FOR_PRESETS = 2_000
# Values from which features are streamed: scored in batches whose tables are not cached.
MIN_STREAMED_VALUES = 1 << 21
# Rows per entry of a feature's table. With more, the table is small enough to cache.
MAX_STREAMED_ROWS_PER_ENTRY = 10
# Codes of a block in one stratum. Fewer are counted together with those of adjacent blocks.
MIN_STRATUM_BLOCK_VALUES = 1 << 12
# Table entries, 16 MB. Larger tables are cached only for the latest K.
MAX_ENTRIES_CACHED_FOR_SEVERAL_K = 1 << 21
# Table entries per batch of feature pairs, which bounds the memory of one thread task.
PAIR_BATCH_ENTRIES = 1 << 21
# Row updates per batch of feature pairs, which bounds the time between progress reports.
PAIR_BATCH_UPDATES = 1 << 24
# Rows between samples. Most pairs with too many occupied cells exceed the limit on this sample.
PAIR_SAMPLE_STRIDE = 8

# Attribution

# Target rows from which cohort Shapley saves more by merging duplicate rows than the sort costs.
MIN_COHORT_TARGETS_TO_MERGE = 200
# Values per batch of cohort Shapley targets, so that its temporaries stay in the CPU cache.
COHORT_BATCH_VALUES = 1 << 17
# Elements of numpy's ufunc buffer in cohort Shapley. numpy copies a broadcast operand whose rows
# are shorter than the buffer, which doubles the time.
COHORT_BUFFER_VALUES = 1024
# Levels per block of features that is compared with a target row, to fit in the CPU cache.
SIMILARITY_BLOCK_VALUES = 1 << 17
# Distances per batch of an exhaustive nearest-neighbour search: enough that threads seldom wait
# for the GIL between numpy calls, and few enough to fit in the CPU cache.
NEIGHBOR_BATCH_DISTANCES = 1 << 18
# Features up to which hybrid rows are built by column: numpy is slow along a short last axis.
MAX_COLUMNWISE_HYBRID_FEATURES = 48
