import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Random;
import java.util.zip.Deflater;

/** Allocates beside a thread that compresses, which holds the GCLocker and puts collections off. */
public class Critical {
    static volatile Object sink;
    static volatile boolean done;

    static void compress() {
        byte[] plain = new byte[100_000], packed = new byte[200_000];
        Deflater deflater = new Deflater();
        new Random(1).nextBytes(plain);
        while (!done) {
            deflater.reset();
            deflater.setInput(plain);
            deflater.finish();
            deflater.deflate(packed);
        }
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready");
        for (String line; (line = input.readLine()) != null;) {
            Thread compressor = new Thread(Critical::compress);
            done = false;
            compressor.start();
            for (int i = 400_000 * Integer.parseInt(line); i > 0; i--)
                sink = new long[14];
            done = true;
            compressor.join();
            System.gc();
            System.out.println("done");
        }
    }
}
