import java.nio.ByteBuffer;

/**
 * A service with one sickness. Its arguments: which, the megabytes that it holds, the megabytes that
 * it allocates in a second, and a number that the sickness gives a meaning to.
 */
public class Sick {
    static final boolean CURED = System.getenv("CURED") != null;
    static final int TICKS = 100, RECORDS_PER_MEGABYTE = (1 << 20) / 64;

    static class Record {
        Record next;
        long a, b, c, d, e, f;
    }

    static class Handle {
        static volatile int closed;

        @Override
        @SuppressWarnings({"deprecation", "removal"})
        protected void finalize() {
            closed++;
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] code) {
            return defineClass(null, code, 0, code.length);
        }
    }

    static Record held;
    /** The last requests, which survive a young collection. */
    static Record[] inFlight = new Record[30_000];
    static int at;
    static volatile Object sink;
    static volatile long total;
    static byte[] reused, code;
    static ByteBuffer pooled;

    static void hold(int count) {
        for (int i = 0; i < count; i++) {
            Record record = new Record();
            record.next = held;
            held = record;
        }
    }

    static void handleRequests(int count) {
        for (int i = 0; i < count; i++) {
            inFlight[at = (at + 1) % inFlight.length] = new Record();
        }
    }

    static void tidyUp() {
        if (!CURED) {
            System.gc();
        }
    }

    static void encode(int bytes) {
        sink = pooled = CURED && pooled != null ? pooled : ByteBuffer.allocateDirect(bytes);
    }

    static void render(int bytes) {
        sink = reused = CURED && reused != null ? reused : new byte[bytes];
    }

    static void compileRule() {
        if (!CURED) {
            sink = new Loader().define(code);
        }
    }

    static void openFile() {
        sink = CURED ? new Object() : new Handle();
    }

    /** With Serial and Parallel, a compiled counted loop holds no safepoint poll. */
    static long checksum(int length) {
        long sum = 0;
        for (int i = 0; i < length; i++) {
            sum += (sum ^ i) * 31;
        }
        return sum;
    }

    static void startChecksums(int length) {
        for (int i = 0; i < 20_000; i++) {
            total += checksum(1000);
        }
        Thread thread = new Thread(() -> {
            while (true) {
                total += checksum(CURED ? length / 1000 : length);
            }
        }, "summer");
        thread.setDaemon(true);
        thread.start();
    }

    static void suffer(String sickness, int number, int tick) {
        switch (sickness) {
        case "explicit":
            if (tick % number == 0) {
                tidyUp();
            }
            break;
        case "direct":
            encode(number << 10);
            break;
        case "humongous":
            for (int i = 0; i < 4; i++) {
                render(number << 10);
            }
            break;
        case "metaspace":
            for (int i = 0; i < number; i++) {
                compileRule();
            }
            break;
        case "finalizers":
            for (int i = 0; i < number; i++) {
                openFile();
            }
            break;
        case "leak":
            hold(CURED ? 0 : number * RECORDS_PER_MEGABYTE / TICKS);
            break;
        default:
        }
    }

    public static void main(String[] arguments) throws Exception {
        String sickness = arguments[0];
        int perTick = Integer.parseInt(arguments[2]) * RECORDS_PER_MEGABYTE / TICKS;
        int number = Integer.parseInt(arguments[3]);

        code = Sick.class.getResourceAsStream("Sick.class").readAllBytes();
        hold(Integer.parseInt(arguments[1]) * RECORDS_PER_MEGABYTE);
        if (sickness.equals("crowded")) {
            inFlight = new Record[number * 1000];
        }
        if (sickness.equals("late")) {
            startChecksums(number * 1_000_000);
        }
        System.gc();
        for (long tick = 0, due = System.nanoTime(); ; tick++) {
            if (tick == 10) {
                System.out.println("ready");
            }
            handleRequests(perTick);
            suffer(sickness, number, (int) tick);
            due = Math.max(due + 1_000_000_000 / TICKS, System.nanoTime() - 100_000_000);
            java.util.concurrent.locks.LockSupport.parkNanos(due - System.nanoTime());
        }
    }
}
