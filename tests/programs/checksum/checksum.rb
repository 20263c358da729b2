# For each line of input, makes garbage and prints a number that depends on all of it.
$stdout.sync = true
puts 'ready'
$stdin.each_line do
  kept = Array.new(1000) { [0] }
  total = 0
  100_000.times do |i|
    node = kept[i % 1000] = [i, kept[i * 7 % 1000][0]]
    total = ((total * 31) + node[1]) % 1_000_003
  end
  puts total
end
