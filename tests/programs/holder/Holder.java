import java.util.ArrayDeque;

/**
 * Holds BASE MB, and leaks LEAK MB a second. It keeps replacing what it holds, which lives long
 * enough to be promoted, so the old generation fills with garbage. Usage: Holder BASE LEAK
 */
public class Holder {
    static final int CHURN = 24; // MB a second
    static final int BLOCK = 4096 - 16;

    public static void main(String[] arguments) throws Exception {
        int base = Integer.parseInt(arguments[0]), leak = Integer.parseInt(arguments[1]);
        ArrayDeque<byte[]> held = new ArrayDeque<>();
        while (held.size() < base * 256)
            held.add(new byte[BLOCK]);
        System.out.println("ready");
        System.in.read();
        long start = System.nanoTime();
        for (long replaced = 0;; Thread.sleep(10)) {
            double seconds = (System.nanoTime() - start) / 1e9;
            for (; replaced < CHURN * 256 * seconds; replaced++) {
                held.remove();
                held.add(new byte[BLOCK]);
            }
            while (held.size() < (base + leak * seconds) * 256)
                held.add(new byte[BLOCK]);
        }
    }
}
