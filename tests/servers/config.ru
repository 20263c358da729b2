# Holds many objects, and collects them all in each request.
KEPT = Array.new(300_000) { |number| [number] }
run ->(_) { GC.start || [200, {}, ["ok"]] }
