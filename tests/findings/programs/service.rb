# A service that handles RATE requests a second. See service.py in the folder above.
RATE, KEPT, BASKET, LINGER, AMOUNT = %w[RATE KEPT BASKET LINGER AMOUNT].map { |name| ENV[name].to_i }
FAULT = ENV["CURED"] ? nil : ENV["FAULT"]
CATALOGUE = Array.new(KEPT) { |number| [number] }
RECENT = []

def tidy_up
  GC.start
end

def handle(number)
  last = nil
  basket = Array.new(BASKET) { last = [last, RECENT, CATALOGUE] }
  tidy_up if FAULT == "explicit" && number % AMOUNT == 0
  CATALOGUE << Array.new(AMOUNT) { |item| [item] } if FAULT == "leak"
  basket << String.new(capacity: AMOUNT) if FAULT == "buffers"
  RECENT << basket
  RECENT.shift if RECENT.size > LINGER
end

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

$stdout.sync = true
(0..).each do |number|
  due = now + 1.0 / RATE
  handle(number)
  puts "ready" if number == LINGER + RATE / 2
  sleep([due - now, 0].max)
end
