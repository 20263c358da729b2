# Keeps a changing set of strings alive, and answers with its entries into the collector and GC.stat.
def figures
  { cpu_ns: GC.total_time, minor: GC.stat(:minor_gc_count), major: GC.stat(:major_gc_count) }
end

kept = Array.new(200_000)
GC.measure_total_time = false if ARGV[1] == "unmeasured"
GC.start
GC.disable
require ARGV.fetch(0) # gc_entries.c
slow_down_sweeping if ENV["GAPS"] || RUBY_VERSION >= "3.3"
$stdout.sync = true
puts "ready"
$stdin.each_line do |line|
  before = figures
  tick
  GC.enable
  (line.to_i * 100_000).times do |i|
    tick if i % 16 == 0
    item = ["item #{i}", i]
    kept[i / 2 % kept.size] = item if i.even?
  end
  tick
  GC.start
  GC.disable
  tick
  print_pauses
  puts "#{figures.map { |key, value| ", \"#{key}\": #{value - before[key]}" }.join}}"
end
