# Keeps a changing set of strings alive, and answers with GC.stat.
require ARGV.fetch(0) # gc_entries.c

def figures
  { pauses: gc_entries, pause_ns: GC.total_time, minor: GC.stat(:minor_gc_count),
    major: GC.stat(:major_gc_count) }
end

kept = Array.new(200_000)
GC.measure_total_time = false if ARGV[1] == "unmeasured"
GC.start
GC.disable
$stdout.sync = true
puts "ready"
$stdin.each_line do |line|
  before = figures
  GC.enable
  (line.to_i * 100_000).times do |i|
    item = ["item #{i}", i]
    kept[i / 2 % kept.size] = item if i.even?
  end
  GC.start
  GC.disable
  puts "{#{figures.map { |key, value| "\"#{key}\": #{value - before[key]}" }.join(", ")}}"
end
