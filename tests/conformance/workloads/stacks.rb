# Collects in many places. Each line of input is a call of one of these methods.
#
# The answer is a JSON list of what was noted: [name of the collection, stack], by caller_locations.

$noted = []

def note(name)
  $noted << [name, caller_locations(1).map { |call| [call.label, call.path, call.lineno] }]
end

def plain(rest)
  return rest.first.call(rest.drop(1)) unless rest.empty?

  note("minor") && GC.start(full_mark: false)
end

def größe(rest)
  plain(
    rest
  )
end

def 割り当て(rest)
  [[rest]].each { |inner| inner.map { |each| plain(each) } }
end

def rescuing(rest)
  Integer("x")
rescue ArgumentError
  plain(rest)
end

module Shelf
  class Book
    def initialize(rest)
      "ab" =~ /b/
      plain(rest)
    end

    def self.<<(rest)
      Comparable.instance_eval { plain(rest) }
    end

    define_method(:a_name_that_is_too_long_to_be_kept_inside_a_small_slot) { |rest| plain(rest) }
  end

  def self.sorting(rest)
    [rest].sort_by { |each| plain(each) && 1 }
  end
end

# The next one often gets its addresses, once this is freed.
def compiled(name, file, before = 0, statements = 0)
  source = "def self.#{name}(rest)\n#{"x = rest\n" * statements}plain(rest)\nend"
  Object.new.then { |own| own.method(own.instance_eval(source, file, before + 1)) }
end

def wander(count)
  links = [*%i[plain größe 割り当て rescuing].map { |name| method(name) }, Shelf::Book.method(:new),
           Shelf::Book.method(:<<), Shelf.method(:sorting), compiled("odd", "/tmp/文書/😀.rb"),
           Shelf::Book.allocate.method(:a_name_that_is_too_long_to_be_kept_inside_a_small_slot),
           *[9, 20, 127, 3000].map { |length| compiled("long", "/ü/long.rb", 300, length) }]
  chance = Random.new(1)
  paths = Array.new(150) { Array.new(chance.rand(1..5)) { links.sample(random: chance) } }
  work = proc { (count / 4).times { plain(paths.sample(random: chance)) } }
  2.times(&work)
  Thread.new(&work).join
  Fiber.new(&work).resume
end

def replace_code(count)
  count.times do |number|
    compiled("made#{number / 4}", "/made/#{number / 2}.rb", number % 2 * 3).call([])
    compiled("same", "/made/#{number}.rb").call([])
    compiled("same", "/made/same.rb", number).call([])
    compiled("outer#{number}", "/made/outer.rb").call([method(:plain)] * 6)
    GC.enable
    note("major") && (number == 5 ? GC.compact : GC.start)
    GC.disable
  end
end

def strings(count)
  String.new while (count -= 1) > 0
end

def allocate(rounds)
  GC.enable
  $counts = Hash.new(0)
  rounds.times do |number|
    counted("often") { often(60_000 + number % 97 * 300) }
    counted("seldom") { seldom(20_000 + number % 89 * 200) }
  end
  GC.disable
  $counts.each { |name, count| count.times { $noted << ["any", [[name, "", 0]]] } }
end

def counted(name)
  before = GC.count
  yield
  $counts[name] += GC.count - before
end

def often(count) = strings(count)
def seldom(count) = strings(count)

def hoard
  majors, kept = GC.stat(:major_gc_count), []
  GC.enable
  10_000.times { kept << [] } while GC.stat(:major_gc_count) < majors + 3
  GC.disable
  (GC.stat(:major_gc_count) - majors).times { $noted << ["major", []] }
end

def in_ractor
  Warning[:experimental] = false
  ractor = Ractor.new { GC.start || caller_locations(0).map { [_1.label, _1.path, _1.lineno] } }
  $noted << ["major", ractor.respond_to?(:value) ? ractor.value : ractor.take]
end

# For a benchmark.
def descend(depth, count)
  levels = Array.new(depth / 3) { [method(:größe), Shelf::Book.method(:new)][_1 % 2] }
  plain([*levels, ->(_) { count.times { GC.start(full_mark: false) } }])
end

def answer
  puts $noted.inspect
  $noted.clear
end

def vanish
  compiled("last_words", "/made/last.rb").call([])
  answer
  exit!(0)
end

GC.start
GC.disable
$stdout.sync = true
puts "ready"
$stdin.each_line do |line|
  eval(line)
  answer
end
